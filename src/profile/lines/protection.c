/*-------------------------------------------------------------------------
 *
 * protection.c
 *	  Takes the permissions from this process's shared memory, and gives them back.
 *
 * Permissions belong to a process, so no other is affected.  A page is "closed" if the accesses
 * that the phase logs would fault on it, and "open" if it has its usual permissions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "profile/lines/write_log.h"

#define MAX_MAPPINGS 1024

/* The phase for which our pages are closed. */
volatile WritePhase MyWritePhase;

int MyClientNumber;

/* This returns the client that the process works for, as the log's "client_pids" have it. */
int (*ClientOfProcess)(void);

/* These stay after Unprotect(), since another thread may just have had a fault in one of them. */
static Mapping Mappings[MAX_MAPPINGS];
static int MappingCount;

/* An address in each of our own shared mappings: the log, the counters and the alias. */
static const void *OwnMemory[3];
static int OwnCount;

/* Leave out the mapping with this address. */
void
NeverProtect(const void *address)
{
	OwnMemory[OwnCount++] = address;
}

static bool
IsOurOwn(const Mapping *mapping)
{
	for (int i = 0; i < OwnCount; i++)
		if (MappingContains(mapping, (uintptr_t) OwnMemory[i]))
			return true;
	return false;
}

/* Return the shared mapping that has an address, or NULL. */
const Mapping *
FindProtected(uintptr_t address)
{
	for (const Mapping *mapping = Mappings; mapping < Mappings + MappingCount; mapping++)
		if (MappingContains(mapping, address))
			return mapping;
	return NULL;
}

/* Set the permissions of the pages that have a range of addresses, as far as those are shared. */
static void
SetPermissions(uintptr_t address, size_t length, int permissions)
{
	for (const Mapping *mapping = Mappings; mapping < Mappings + MappingCount; mapping++)
	{
		uintptr_t start = TYPEALIGN_DOWN(getpagesize(), Max(address, mapping->start));
		uintptr_t end = Min(address + length, mapping->end);

		if (address < mapping->end && start < end)
			(void) mprotect((void *) start, end - start, permissions);
	}
}

void
OpenPages(uintptr_t address, size_t length)
{
	SetPermissions(address, length, PROT_READ | PROT_WRITE);
}

void
ClosePages(uintptr_t address, size_t length)
{
	if (MyWritePhase != PHASE_OFF)
		SetPermissions(address, length, MyWritePhase == PHASE_WRITES ? PROT_READ : PROT_NONE);
}

static void
CloseWatchedPage(Place page)
{
	for (const Mapping *mapping = Mappings; mapping < Mappings + MappingCount; mapping++)
	{
		uintptr_t address = mapping->start + (page.offset - mapping->offset);

		if (mapping->file == page.file && MappingContains(mapping, address))
			ClosePages(address, 1);
	}
}

/* Close all the pages that the phase is about. */
void
CloseAllPages(void)
{
	if (MyWritePhase == PHASE_READS)
		for (int i = 0; i < Log->watched_count; i++)
			CloseWatchedPage(Log->watched[i]);
	else
		ClosePages(0, SIZE_MAX);
}

/* Begin a phase.  No page may be closed yet. */
void
Protect(WritePhase phase)
{
	int count;

	if (phase == PHASE_OFF)
		return;

	CatchFaults();
	MappingCount = 0;
	count = ReadSharedMappings(Mappings, MAX_MAPPINGS);
	for (const Mapping *mapping = Mappings; mapping < Mappings + count; mapping++)
		if (!IsOurOwn(mapping))
			Mappings[MappingCount++] = *mapping;

	MyWritePhase = phase;
	CloseAllPages();
}

/* The phase ends first, so that a signal handler's write does not close its page again. */
void
Unprotect(void)
{
	if (MyWritePhase == PHASE_OFF)
		return;
	MyWritePhase = PHASE_OFF;
	OpenPages(0, SIZE_MAX);
}

/* Return the number of the client that this process works for; -1 if its writes are not counted. */
static int
FindClientNumber(void)
{
	for (int number = 0; number < Log->client_count; number++)
		if (Log->client_pids[number] == ClientOfProcess())
			return number;
	return -1;
}

/*
 * Enter the phase that the command has asked for.  A process does so just before it gets its
 * PGPROC, and a backend also whenever it has received a message.
 */
void
FollowWritePhase(void)
{
	WritePhase wanted = Log && Log->stop == STOP_NONE ? Log->phase : PHASE_OFF;
	int saved_errno = errno;

	/* In the second phase, some pages are left open until now; see faults.c. */
	if (wanted == MyWritePhase && wanted == PHASE_READS)
		CloseAllPages();
	if (wanted != MyWritePhase)
	{
		Unprotect();
		ForgetHolds();
		MyClientNumber = FindClientNumber();
		if (MyClientNumber >= 0 && Log->allowances[MyClientNumber] > 0)
			Protect(wanted);
	}
	errno = saved_errno;
}

/*-------------------------------------------------------------------------
 *
 * sites.c
 *	  Gives each process its counters, and adds call sites to them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "storage/ipc.h"

#include "profile/sites.h"
#include "swap/code.h"

/*
 * The more sites a process has, the less it tells new ones apart: first not by the table of a row,
 * then not by their caller, and at last not by their tranche.  That leaves room for one site with
 * each kind of access and each mode.
 */
#define SITES_WITH_TABLES (MAX_CALL_SITES / 2)
#define SITES_WITH_CALLERS (MAX_CALL_SITES * 3 / 4)
#define SITES_WITH_TRANCHES (MAX_CALL_SITES - ACCESS_LOCK - 4 * MAX_LOCKMODES)

LockProfile *Profile;
ProcessCounters *MyCounters;
uint32 MyGeneration;

static shmem_startup_hook_type NextStartupHook;

/*
 * Allocate the counters.  This is a shmem_startup_hook, since the number of PGPROCs is not known
 * earlier.  A process's counters take no memory until they are written.
 */
static void
MapCounters(void)
{
	size_t size =
		offsetof(LockProfile, processes) + ProcGlobal->allProcCount * sizeof(ProcessCounters);

	if (Profile == NULL)
	{
		Profile = mmap(NULL, size, PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		NeverProtect(Profile);
	}
	if (Profile == MAP_FAILED)
		ereport(FATAL,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not map %zu bytes for counting locks: %m", size),
				errhint("Lower max_connections."));
	pg_atomic_init_u32(&Profile->generation, 1);
	if (NextStartupHook)
		NextStartupHook();
}

/* Call this in the postmaster, before any function is redirected. */
void
PrepareCounters(void)
{
	NextStartupHook = shmem_startup_hook;
	shmem_startup_hook = MapCounters;
}

/* A new process would otherwise have the page faults for its counters within its holds. */
static void
TouchCounters(void)
{
	const volatile char *bytes = (const volatile char *) MyCounters;

	for (size_t offset = 0; offset < offsetof(ProcessCounters, entries); offset += getpagesize())
		(void) bytes[offset];
}

/* Find this process's counters, and reset them if they are of an earlier generation. */
void
AttachCounters(void)
{
	MyCounters = &Profile->processes[MyProc - ProcGlobal->allProcs];
	MyGeneration = pg_atomic_read_u32(&Profile->generation);
	TimedHolds = 0;
	if (MyCounters->generation != MyGeneration)
		memset(MyCounters, 0, offsetof(ProcessCounters, names));
	MyCounters->generation = MyGeneration;
	MyCounters->client = MyClient();
	TouchCounters();
}

/*
 * List the counters of all processes that have taken a lock since the reset.  Ours are left out,
 * since the command is no part of the load.
 */
List *
ListCounters(void)
{
	List *list = NIL;

	for (ProcessCounters *counters = Profile->processes;
		 counters < Profile->processes + ProcGlobal->allProcCount; counters++)
		if (counters != MyCounters &&
			counters->generation == pg_atomic_read_u32(&Profile->generation))
			list = lappend(list, counters);
	return list;
}

/* Return the name of the wait event for a site's locks. */
static const char *
WaitEventOf(SiteKey key)
{
	if (key.access == ACCESS_ROW)
		return GetLockNameFromTagType(LOCKTAG_TRANSACTION);
	if (key.tranche == NO_TRANCHE)
		return "other locks";
	if (key.tranche == PAGE_TRANCHE)
		return "BufferContent";
	if (key.access == ACCESS_LOCK)
		return GetLockNameFromTagType(key.tranche);
	return TrancheName(key.tranche);
}

static int16
AddSite(SiteKey key, const char *func)
{
	SiteNames *names = &MyCounters->names[MyCounters->site_count];

	/* We name the lock now, since no other process may know its tranche. */
	PauseHolds();
	strlcpy(names->lock, WaitEventOf(key), NAMEDATALEN);
	NameCaller(names->function, key.caller, func);
	AddExportedCaller(names->function, key.caller);
	MyCounters->sites[MyCounters->site_count] = (CallSite){key, .next_sample = 1, .period = 1};
	pg_write_barrier();
	ResumeHolds();
	return (int16) ++MyCounters->site_count;
}

/* Add a site, and return its number.  If there is no room, return the site for all such calls. */
int16
MakeSite(SiteKey key, const char *func)
{
	int16 *bucket;

	if (MyCounters->site_count >= SITES_WITH_TABLES && key.access == ACCESS_ROW)
		key.tranche = NO_TRANCHE;
	if (MyCounters->site_count >= SITES_WITH_CALLERS && *FindBucket(key) == 0)
		key.caller = NULL;
	if (MyCounters->site_count >= SITES_WITH_TRANCHES && *FindBucket(key) == 0)
		key.tranche = NO_TRANCHE;
	bucket = FindBucket(key);
	if (*bucket == 0)
		*bucket = AddSite(key, func);
	return *bucket;
}

/*-------------------------------------------------------------------------
 *
 * held.c
 *	  Locks that are held for a known time, as loads for pgbench and for traces.
 *
 * With a spinlock, one client has exactly one wait in each call, whatever else the machine
 * is doing.  This is part of the library of probe.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <pthread.h>
#include <sys/mman.h>

#include "access/relation.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/lock.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/wait_event.h"

#include "port/clock.h"
#include "port/compat.h"

PG_FUNCTION_INFO_V1(probe_held_lock);
PG_FUNCTION_INFO_V1(probe_held_header);
PG_FUNCTION_INFO_V1(probe_hold_lwlock);
PG_FUNCTION_INFO_V1(probe_hog);
PG_FUNCTION_INFO_V1(probe_take_lwlock);
PG_FUNCTION_INFO_V1(probe_hog_page);
PG_FUNCTION_INFO_V1(probe_faulting_lock);
PG_FUNCTION_INFO_V1(probe_jam_lock_table);
PG_FUNCTION_INFO_V1(probe_hog_to_the_end);
PG_FUNCTION_INFO_V1(probe_report_wait);

static slock_t HeldLock;
static BufferDesc HeldHeader;

static void *
ReleaseLater(void *length)
{
	nanosleep(length, NULL);
	SpinLockRelease(&HeldLock);
	memset(&HeldHeader, 0, sizeof(HeldHeader));
	return NULL;
}

static pthread_t
StartHolder(struct timespec *length)
{
	pthread_t holder;

	if (pthread_create(&holder, NULL, ReleaseLater, length) != 0)
		elog(ERROR, "could not create a thread");
	return holder;
}

/* probe_held_lock(microseconds) */
Datum
probe_held_lock(PG_FUNCTION_ARGS)
{
	struct timespec length = NsTimespec(PG_GETARG_INT32(0) * NS_PER_USEC);
	pthread_t holder;

	SpinLockInit(&HeldLock);
	SpinLockAcquire(&HeldLock);
	holder = StartHolder(&length);
	SpinLockAcquire(&HeldLock);
	SpinLockRelease(&HeldLock);
	pthread_join(holder, NULL);
	PG_RETURN_VOID();
}

/* probe_held_header(microseconds) waits for a buffer header, which has its own loop in place of
 * s_lock(). */
Datum
probe_held_header(PG_FUNCTION_ARGS)
{
	struct timespec length = NsTimespec(PG_GETARG_INT32(0) * NS_PER_USEC);
	pthread_t holder;

	memset(&HeldHeader, 0, sizeof(HeldHeader));
	(void) LockBufHdr(&HeldHeader);
	holder = StartHolder(&length);
	(void) LockBufHdr(&HeldHeader);
	pthread_join(holder, NULL);
	PG_RETURN_VOID();
}

/* probe_hold_lwlock(procarray, microseconds) holds ProcArrayLock, or else OidGenLock. */
Datum
probe_hold_lwlock(PG_FUNCTION_ARGS)
{
	LWLock *lock = PG_GETARG_BOOL(0) ? ProcArrayLock : OidGenLock;
	int64 end;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	end = NowNs() + PG_GETARG_INT32(1) * NS_PER_USEC;
	while (NowNs() < end && !ProcDiePending)
		pg_usleep(1000);
	LWLockRelease(lock);
	PG_RETURN_VOID();
}

/* Take some page faults, on memory that is then given back. */
static pg_always_inline void
TakeFaults(void)
{
	size_t size = (size_t) 256 * 1024;
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return;
	for (size_t offset = 0; offset < size; offset += 4096)
		memory[offset] = 1;
	munmap((void *) memory, size);
}

/* Pass so many microseconds asleep ('s'), running ('r') or taking page faults ('f'). */
static void
PassTime(char how, int32 microseconds)
{
	int64 end = NowNs() + microseconds * NS_PER_USEC;

	while (NowNs() < end && !ProcDiePending)
	{
		if (how == 's')
			pg_usleep(Min(microseconds, 100000));
		else if (how == 'f')
			TakeFaults();
	}
}

/*
 * probe_hog(procarray, how, hold, rest) holds ProcArrayLock, or else OidGenLock, for so many
 * microseconds, and then sleeps for so many.
 */
Datum
probe_hog(PG_FUNCTION_ARGS)
{
	LWLock *lock = PG_GETARG_BOOL(0) ? ProcArrayLock : OidGenLock;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	PassTime(PG_GETARG_CHAR(1), PG_GETARG_INT32(2));
	LWLockRelease(lock);
	PassTime('s', PG_GETARG_INT32(3));
	PG_RETURN_VOID();
}

/* The compiler makes a jump of a release that is a function's last statement. */
static pg_noinline void
HoldToTheEnd(int32 microseconds)
{
	LWLockAcquire(OidGenLock, LW_EXCLUSIVE);
	PassTime('s', microseconds);
	LWLockRelease(OidGenLock);
}

/* probe_hog_to_the_end(hold, rest) does as probe_hog(), by way of that function. */
Datum
probe_hog_to_the_end(PG_FUNCTION_ARGS)
{
	HoldToTheEnd(PG_GETARG_INT32(0));
	PassTime('s', PG_GETARG_INT32(1));
	PG_RETURN_VOID();
}

/* probe_jam_lock_table() holds the last partition of the lock table until the session is ended. */
Datum
probe_jam_lock_table(PG_FUNCTION_ARGS)
{
	LWLock *lock = LockHashPartitionLockByIndex(NUM_LOCK_PARTITIONS - 1);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	PassTime('s', PG_INT32_MAX);
	LWLockRelease(lock);
	PG_RETURN_VOID();
}

/* probe_report_wait(name, microseconds) shows the wait event of one of the server's LWLocks. */
Datum
probe_report_wait(PG_FUNCTION_ARGS)
{
	char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));

	for (uint32 event = PG_WAIT_LWLOCK; event < PG_WAIT_LWLOCK + LWTRANCHE_FIRST_USER_DEFINED;
		 event++)
	{
		const char *candidate = pgstat_get_wait_event(event);

		if (candidate == NULL || strcmp(candidate, name) != 0)
			continue;
		pgstat_report_wait_start(event);
		PassTime('s', PG_GETARG_INT32(1));
		pgstat_report_wait_end();
		PG_RETURN_VOID();
	}
	elog(ERROR, "there is no LWLock \"%s\"", name);
}

/* probe_take_lwlock(exclusive, times) takes and releases OidGenLock. */
Datum
probe_take_lwlock(PG_FUNCTION_ARGS)
{
	for (int32 i = 0; i < PG_GETARG_INT32(1); i++)
	{
		LWLockAcquire(OidGenLock, PG_GETARG_BOOL(0) ? LW_EXCLUSIVE : LW_SHARED);
		LWLockRelease(OidGenLock);
	}
	PG_RETURN_VOID();
}

/* probe_hog_page(table, hold, rest) does as probe_hog() with the lock of a table's first page. */
Datum
probe_hog_page(PG_FUNCTION_ARGS)
{
	Relation table = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Buffer buffer = ReadBuffer(table, 0);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	PassTime('s', PG_GETARG_INT32(1));
	UnlockReleaseBuffer(buffer);
	relation_close(table, AccessShareLock);
	PassTime('s', PG_GETARG_INT32(2));
	PG_RETURN_VOID();
}

/* probe_faulting_lock() takes page faults under a spinlock that all processes share, and that
 * nothing else uses. */
Datum
probe_faulting_lock(PG_FUNCTION_ARGS)
{
	bool found;
	slock_t *lock = ShmemInitStruct("probe_faulting_lock", sizeof(slock_t), &found);

	if (!found)
		SpinLockInit(lock);
	SpinLockAcquire(lock);
	TakeFaults();
	SpinLockRelease(lock);
	PG_RETURN_VOID();
}

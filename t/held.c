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

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "storage/lwlock.h"

#include "port/clock.h"
#include "port/compat.h"

PG_FUNCTION_INFO_V1(probe_held_lock);
PG_FUNCTION_INFO_V1(probe_held_header);
PG_FUNCTION_INFO_V1(probe_hold_lwlock);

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

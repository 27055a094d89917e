/*-------------------------------------------------------------------------
 *
 * held.c
 *	  A spinlock that is held for a known time, as a load for pgbench.
 *
 * One client then has exactly one wait in each call, whatever else the machine is doing.
 * It is part of the library of probe.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <pthread.h>

#include "fmgr.h"

#include "port/clock.h"
#include "port/compat.h"

PG_FUNCTION_INFO_V1(probe_held_lock);

static slock_t HeldLock;

static void *
ReleaseLater(void *length)
{
	nanosleep(length, NULL);
	SpinLockRelease(&HeldLock);
	return NULL;
}

/* probe_held_lock(microseconds) */
Datum
probe_held_lock(PG_FUNCTION_ARGS)
{
	struct timespec length = NsTimespec(PG_GETARG_INT32(0) * NS_PER_USEC);
	pthread_t holder;

	SpinLockInit(&HeldLock);
	SpinLockAcquire(&HeldLock);
	if (pthread_create(&holder, NULL, ReleaseLater, &length) != 0)
		elog(ERROR, "could not create a thread");
	SpinLockAcquire(&HeldLock);
	SpinLockRelease(&HeldLock);
	pthread_join(holder, NULL);
	PG_RETURN_VOID();
}

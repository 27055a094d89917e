/*-------------------------------------------------------------------------
 *
 * exit.c
 *	  Lets a worker exit without changing the server's spins_per_delay.
 *
 * When a process exits, the server averages that process's spins_per_delay into a
 * shared value, from which every later backend starts.  A worker's value says nothing
 * about the server's own locks.  So just before that step, a worker adopts the shared
 * value, and the average stays the same.
 *
 * There is a race, however.  The server computes the average under a spinlock, and a
 * process that has to wait for that spinlock first raises its own value by 100.
 * Workers that exit at the same time would make each other wait.  We cannot repair the
 * shared value afterwards, because most versions do not export the spinlock, and
 * without it we might overwrite another backend's update.  Instead, workers go through
 * that part of their exit one at a time, under a small lock of our own.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/proc.h"

#include "port/compat.h"
#include "port/futex_calls.h"
#include "worker/exit.h"

/* The lock is held for microseconds.  A worker that holds it this long may be frozen. */
#define EXIT_LOCK_TIMEOUT (200 * NS_PER_MSEC)

/* The lock word holds the PID of the worker that is exiting, or 0 if there is none. */
static pg_atomic_uint32 *ExitLock;

/* Acquire the exit lock.  If its holder does not release it in time, take it over. */
static void
AcquireExitLock(void)
{
	struct timespec timeout = NsTimespec(EXIT_LOCK_TIMEOUT);
	uint32 holder = 0;

	while (!pg_atomic_compare_exchange_u32(ExitLock, &holder, MyProcPid))
	{
		int64 give_up = NowNs() + EXIT_LOCK_TIMEOUT;

		while (pg_atomic_read_u32(ExitLock) == holder && holder != 0 && NowNs() < give_up)
			FutexWait(ExitLock, holder, &timeout);

		/* After a timeout, "holder" stays set, so the next exchange takes over the lock. */
		if (NowNs() < give_up)
			holder = 0;
	}
}

/* This callback runs just before the server's own, which computes the average. */
static void
AdoptSharedSpinsPerDelay(int code, Datum arg)
{
	if (ExitLock)
		AcquireExitLock();
	set_spins_per_delay(ProcGlobal->spins_per_delay);
}

/* Release the exit lock, unless another worker has taken it over. */
static void
ReleaseExitLock(int code, Datum arg)
{
	uint32 me = MyProcPid;

	if (ExitLock && pg_atomic_compare_exchange_u32(ExitLock, &me, 0))
		FutexWake(ExitLock, 1);
}

/* Register the exit callbacks.  exit_lock is NULL if the leader runs an older library. */
void
RegisterExitCallbacks(pg_atomic_uint32 *exit_lock)
{
	ExitLock = exit_lock;
	on_shmem_exit(AdoptSharedSpinsPerDelay, 0);
	on_proc_exit(ReleaseExitLock, 0);
}

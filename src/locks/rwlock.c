/*-------------------------------------------------------------------------
 *
 * rwlock.c
 *	  The C library's reader-writer lock, shared between processes.
 *
 * Ordering: POSIX makes locking an acquire and unlocking a release.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/timed_wait.h"
#include "shared/lock.h"

#if HAVE_TIMED_WAITS

static const char *
RwlockUnavailable(const void *options)
{
	return sizeof(pthread_rwlock_t) <= LOCK_STATE_BYTES ? NULL : "needs a smaller pthread_rwlock_t";
}

static void
RwlockInit(void *state, const LockSet *set, int number)
{
	pthread_rwlockattr_t attributes;

	if ((errno = pthread_rwlockattr_init(&attributes)) != 0 ||
		(errno = pthread_rwlockattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED)) != 0 ||
		(errno = pthread_rwlock_init(state, &attributes)) != 0)
		ereport(ERROR,
				errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not create a process-shared reader-writer lock: %m"));
	pthread_rwlockattr_destroy(&attributes);
}

static pg_always_inline bool
WaitWithTimeouts(Waiter *me, void *state, bool reading)
{
	while (!MustStop(me))
	{
		struct timespec until = NextTimeout();
		int error;

		if (reading)
			error = pthread_rwlock_timedrdlock(state, &until);
		else
			error = pthread_rwlock_timedwrlock(state, &until);
		if (error == 0)
			return true;
	}
	return false;
}

static pg_always_inline bool
RwlockTry(Waiter *me, void *state)
{
	return pthread_rwlock_trywrlock(state) == 0;
}

static pg_always_inline bool
RwlockWait(Waiter *me, void *state)
{
	return WaitWithTimeouts(me, state, false);
}

static pg_always_inline bool
RwlockReadTry(Waiter *me, void *state)
{
	return pthread_rwlock_tryrdlock(state) == 0;
}

static pg_always_inline bool
RwlockReadWait(Waiter *me, void *state)
{
	return WaitWithTimeouts(me, state, true);
}

static pg_always_inline void
RwlockRelease(Waiter *me, void *state)
{
	pthread_rwlock_unlock(state);
}

const LockType MyLock = {
	.protocol = {RwlockTry, RwlockWait, RwlockRelease},
	.read_protocol = {RwlockReadTry, RwlockReadWait, RwlockRelease},
	.size = sizeof(pthread_rwlock_t),
	.has_shared_mode = true,
	.unavailable = RwlockUnavailable,
	.init = RwlockInit,
};

#else

const LockType MyLock = {
	.unavailable = TimedWaitsUnavailable,
};

#endif

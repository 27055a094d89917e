/*-------------------------------------------------------------------------
 *
 * pthread.c
 *	  The C library's mutex, shared between processes.
 *
 * Ordering: POSIX makes locking an acquire and unlocking a release.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/timed_wait.h"
#include "shared/lock.h"

#if HAVE_TIMED_WAITS

StaticAssertDecl(sizeof(pthread_mutex_t) <= LOCK_STATE_BYTES, "mutex is too large");

static void
PthreadInit(void *state, const LockSet *set, int number)
{
	pthread_mutexattr_t attributes;

	if ((errno = pthread_mutexattr_init(&attributes)) != 0 ||
		(errno = pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED)) != 0 ||
		(errno = pthread_mutex_init(state, &attributes)) != 0)
		ereport(ERROR,
				errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not create a process-shared mutex: %m"));
	pthread_mutexattr_destroy(&attributes);
}

static pg_always_inline bool
PthreadTry(Waiter *me, void *state)
{
	return pthread_mutex_trylock(state) == 0;
}

static pg_always_inline bool
PthreadWait(Waiter *me, void *state)
{
	while (!MustStop(me))
	{
		struct timespec until = NextTimeout();

		if (pthread_mutex_timedlock(state, &until) == 0)
			return true;
	}
	return false;
}

static pg_always_inline void
PthreadRelease(Waiter *me, void *state)
{
	pthread_mutex_unlock(state);
}

const LockType MyLock = {
	.protocol = {PthreadTry, PthreadWait, PthreadRelease},
	.size = sizeof(pthread_mutex_t),
	.init = PthreadInit,
};

#else

const LockType MyLock = {
	.unavailable = TimedWaitsUnavailable,
};

#endif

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

#include <pthread.h>
#include <unistd.h>

#include "hammer.h"

#if defined(_POSIX_TIMEOUTS) && _POSIX_TIMEOUTS > 0

/* A mutex wait sleeps through signals, so it looks up this often. */
#define SLICE_NS (250 * NS_PER_MSEC)

StaticAssertDecl(sizeof(pthread_mutex_t) <= LOCK_STATE_BYTES, "mutex is too large");

static void
PthreadInit(void *state, int number, const Request *request)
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

static pg_attribute_always_inline bool
PthreadTry(Waiter *me, void *state)
{
	return pthread_mutex_trylock(state) == 0;
}

static pg_attribute_always_inline bool
PthreadWait(Waiter *me, void *state)
{
	while (!MustStop(me))
	{
		struct timespec until;

		clock_gettime(CLOCK_REALTIME, &until);
		until = NsTimespec(TimespecNs(until) + SLICE_NS);
		if (pthread_mutex_timedlock(state, &until) == 0)
			return true;
	}
	return false;
}

static pg_attribute_always_inline void
PthreadRelease(Waiter *me, void *state)
{
	pthread_mutex_unlock(state);
}

DEFINE_HAMMER(PthreadHammer, PthreadTry, PthreadWait, PthreadRelease);

const LockType PthreadLock = {
	.hammer = PthreadHammer,
	.init = PthreadInit,
};

#else

const LockType PthreadLock = {
	.unavailable = "needs pthread_mutex_timedlock()",
};

#endif

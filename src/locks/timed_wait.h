/*-------------------------------------------------------------------------
 *
 * timed_wait.h
 *	  Timeouts that let a wait for one of the C library's locks be stopped.
 *
 * A signal does not interrupt a wait for these locks.  So we wait with a timeout, and
 * check after each timeout whether the run has stopped.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TIMED_WAIT_H
#define SPINSTRESS_TIMED_WAIT_H

#include <pthread.h>
#include <unistd.h>

#include "port/clock.h"

#if defined(_POSIX_TIMEOUTS) && _POSIX_TIMEOUTS > 0
#define HAVE_TIMED_WAITS 1
#else
#define HAVE_TIMED_WAITS 0
#endif

#define WAIT_TIMEOUT_NS (250 * NS_PER_MSEC)

static inline struct timespec
NextTimeout(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return NsTimespec(TimespecNs(now) + WAIT_TIMEOUT_NS);
}

static inline const char *
TimedWaitsUnavailable(const void *options)
{
	return HAVE_TIMED_WAITS ? NULL : "needs a C library whose locks can time out";
}

#endif /* SPINSTRESS_TIMED_WAIT_H */

/*-------------------------------------------------------------------------
 *
 * timed_wait.h
 *	  How the C library's locks are kept stoppable.
 *
 * Signals do not end a wait for one of them, so the wait is cut into slices,
 * and we look for the stop after each.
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

#define SLICE_NS (250 * NS_PER_MSEC)

static inline struct timespec
EndOfSlice(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return NsTimespec(TimespecNs(now) + SLICE_NS);
}

static inline const char *
TimedWaitsUnavailable(const void *options)
{
	return HAVE_TIMED_WAITS ? NULL : "needs a C library whose locks can time out";
}

#endif /* SPINSTRESS_TIMED_WAIT_H */

/*-------------------------------------------------------------------------
 *
 * futex_calls.h
 *	  Sleeping on a word of shared memory.
 *
 * These are the shared futex operations: the private ones never wake another
 * process.  Without futexes, a wait is a short sleep and the caller polls.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FUTEX_CALLS_H
#define SPINSTRESS_FUTEX_CALLS_H

#ifdef __linux__
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "port/clock.h"

/* This is the unavailable() function of a lock that needs futexes. */
static inline const char *
FutexUnavailable(const void *options)
{
#ifdef __linux__
	return NULL;
#else
	return "needs Linux";
#endif
}

/*
 * Sleep while the word holds "expected", until a wake-up, a signal or the
 * timeout (NULL for none).  Returns whether we gave up the CPU.
 */
static inline bool
FutexWait(volatile void *word, uint32 expected, const struct timespec *timeout)
{
#ifdef __linux__
	return syscall(SYS_futex, word, FUTEX_WAIT, expected, timeout) == 0 || errno != EAGAIN;
#else
	pg_usleep(1000L);
	return true;
#endif
}

/* Wake up to this many sleepers.  Safe in a signal handler. */
static inline void
FutexWake(volatile void *word, int sleepers)
{
#ifdef __linux__
	syscall(SYS_futex, word, FUTEX_WAKE, sleepers);
#endif
}

#endif /* SPINSTRESS_FUTEX_CALLS_H */

/*-------------------------------------------------------------------------
 *
 * clock.h
 *	  The one clock that every process of a run reads.
 *
 * Times cross process boundaries and signal handlers as plain nanoseconds,
 * which instr_time cannot give before PostgreSQL 16.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CLOCK_H
#define SPINSTRESS_CLOCK_H

#include <sys/resource.h>
#include <time.h>

#define NS_PER_USEC INT64CONST(1000)
#define NS_PER_MSEC INT64CONST(1000000)
#define NS_PER_SEC INT64CONST(1000000000)

/* On macOS, CLOCK_MONOTONIC counts whole microseconds, which is longer than most waits. */
#ifdef __APPLE__
#define RUN_CLOCK CLOCK_MONOTONIC_RAW
#else
#define RUN_CLOCK CLOCK_MONOTONIC
#endif

static inline int64
TimespecNs(struct timespec time)
{
	return time.tv_sec * NS_PER_SEC + time.tv_nsec;
}

static inline struct timespec
NsTimespec(int64 ns)
{
	return (struct timespec){.tv_sec = ns / NS_PER_SEC, .tv_nsec = ns % NS_PER_SEC};
}

static inline int64
NowNs(void)
{
	struct timespec now;

	clock_gettime(RUN_CLOCK, &now);
	return TimespecNs(now);
}

static inline int64
CpuTime(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_SEC +
		   (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_USEC;
}

#endif /* SPINSTRESS_CLOCK_H */

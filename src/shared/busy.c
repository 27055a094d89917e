/*-------------------------------------------------------------------------
 *
 * busy.c
 *	  The busy work, and its calibration.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/clock.h"
#include "port/instructions.h"
#include "shared/busy.h"
#include "shared/median.h"

/* Some tens of microseconds: far above the clock's cost, yet rarely preempted. */
#define CALIBRATION_LOOPS 32768
#define CALIBRATION_SAMPLES 401

/* The check comes before every run, so it is shorter, and the clock adds up to 1% to it. */
#define CHECK_LOOPS 4096
#define CHECK_SAMPLES 7

/*
 * A chain of multiplications, each waiting for the one before, so that its
 * speed is the multiplier's latency.  That fails on some CPUs if the loop
 * straddles two cache lines, where it takes half as long again.  An inlined copy
 * could land there and make one lock look slow, so there is only this one, and
 * it begins a line.
 */
pg_noinline uint64
MultiplyChain(uint64 value, uint64 loops)
{
	for (; loops > 0; loops--)
		value = MultiplyOnce(value);
	return value;
}

/* Median time of a loop, when the work of a sample comes in pieces of this many. */
static double
NsPerLoop(uint64 piece, uint64 sample_loops, int nsamples)
{
	double samples[CALIBRATION_SAMPLES];
	uint64 value = 1;

	for (int i = 0; i < nsamples; i++)
	{
		int64 start = NowNs();
		uint64 loops;

		for (loops = 0; loops < sample_loops; loops += piece)
			value = MultiplyChain(value, piece);
		samples[i] = (double) (NowNs() - start) / (double) loops;
	}
	return Median(samples, nsamples);
}

/* Measured once in a connection, so that all its runs do the same work. */
int
CalibratedLoopsPerUs(void)
{
	static int loops_per_us = 0;

	if (loops_per_us == 0)
	{
		double ns = NsPerLoop(CALIBRATION_LOOPS, CALIBRATION_LOOPS, CALIBRATION_SAMPLES);

		loops_per_us = ns > 0 ? (int) (NS_PER_USEC / ns) + 1 : 1;
	}
	return loops_per_us;
}

/* The nanoseconds that this much busy work takes on this CPU, now. */
double
TimeBusyWork(uint64 loops)
{
	if (loops == 0)
		return 0;
	return (double) loops * NsPerLoop(Min(loops, CHECK_LOOPS), CHECK_LOOPS, CHECK_SAMPLES);
}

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

/* This takes tens of microseconds, which dwarfs a clock reading but is rarely preempted. */
#define CALIBRATION_LOOPS 32768
#define CALIBRATION_SAMPLES 401

/* TimeBusyWork() runs before every run, so it uses shorter samples, and may be 1% too high. */
#define CHECK_LOOPS 4096
#define CHECK_SAMPLES 7

/*
 * Do busy work, as a chain of multiplications in which each depends on the one before.
 * Its speed then depends only on the latency of the multiplier.
 *
 * On some CPUs the loop takes 50% longer if its code straddles two cache lines.  An
 * inlined copy could be placed like that by chance, and make one lock look slow.  So
 * this function is never inlined, and is aligned to a cache line.
 */
pg_noinline uint64
MultiplyChain(uint64 value, uint64 loops)
{
	for (; loops > 0; loops--)
		value = MultiplyOnce(value);
	return value;
}

/* Return the median time of one multiplication, when each call does "piece" of them. */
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

/*
 * Return the loops of busy work per microsecond.  This is measured once per
 * connection, so that all its runs do the same work.
 */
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

/* Return the nanoseconds that this much busy work now takes on this CPU. */
double
TimeBusyWork(uint64 loops)
{
	if (loops == 0)
		return 0;
	return (double) loops * NsPerLoop(Min(loops, CHECK_LOOPS), CHECK_LOOPS, CHECK_SAMPLES);
}

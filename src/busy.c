/*-------------------------------------------------------------------------
 *
 * busy.c
 *	  Calibration of the busy work.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "busy.h"
#include "clock.h"
#include "instructions.h"
#include "median.h"

/* Some tens of microseconds: far above the clock's cost, yet rarely preempted. */
#define SAMPLE_LOOPS 32768
#define CALIBRATION_SAMPLES 401
#define CHECK_SAMPLES 7

/* Median time of a loop, when the work comes in pieces of this many. */
static double
NsPerLoop(uint64 piece, int nsamples)
{
	double samples[CALIBRATION_SAMPLES];
	uint64 value = 1;

	for (int i = 0; i < nsamples; i++)
	{
		int64 start = NowNs();
		uint64 loops;

		for (loops = 0; loops < SAMPLE_LOOPS; loops += piece)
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
		double ns = NsPerLoop(SAMPLE_LOOPS, CALIBRATION_SAMPLES);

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
	return (double) loops * NsPerLoop(Min(loops, SAMPLE_LOOPS), CHECK_SAMPLES);
}

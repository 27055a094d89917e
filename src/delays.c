/*-------------------------------------------------------------------------
 *
 * delays.c
 *	  What the ways of waiting really cost on this machine, in nanoseconds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sched.h>

#include "clock.h"
#include "delays.h"
#include "median.h"

#define SAMPLES 15
#define MIN_SAMPLE (100 * NS_PER_USEC)
#define MAX_REPEATS (1 << 24)

typedef void (*RepeatFunction)(int repeats, Delay delay);

static pg_attribute_always_inline void
RepeatConstantDelay(int repeats, Delay delay)
{
	uint32 word = 0;

	for (int i = 0; i < repeats; i++)
	{
		ExecuteDelay(delay, &word, 0);
		pg_compiler_barrier();
	}
}

static void
RepeatDelay(int repeats, Delay delay)
{
	CALL_WITH_DELAY(delay, RepeatConstantDelay, repeats);
}

static void
RepeatYield(int repeats, Delay delay)
{
	for (int i = 0; i < repeats; i++)
		sched_yield();
}

static void
RepeatSleep(int repeats, Delay delay)
{
	for (int i = 0; i < repeats; i++)
		pg_usleep(1000L);
}

static void
RepeatClock(int repeats, Delay delay)
{
	for (int i = 0; i < repeats; i++)
		(void) NowNs();
}

static int64
TimeRepeats(RepeatFunction function, int repeats, Delay delay)
{
	int64 start;

	CHECK_FOR_INTERRUPTS();
	start = NowNs();
	function(repeats, delay);
	return NowNs() - start;
}

/* The median over batches that are long enough to hide the clock's own cost. */
static double
TimeOne(RepeatFunction function, Delay delay)
{
	double samples[SAMPLES];
	int repeats = 1;

	/* Twice, or one preemption would pass for a long enough batch. */
	for (int pass = 0; pass < 2; pass++)
		while (repeats < MAX_REPEATS && TimeRepeats(function, repeats, delay) < MIN_SAMPLE)
			repeats *= 2;

	for (int i = 0; i < SAMPLES; i++)
		samples[i] = (double) TimeRepeats(function, repeats, delay) / repeats;
	return Median(samples, SAMPLES);
}

double
TimeDelay(Delay delay)
{
	return TimeOne(RepeatDelay, delay);
}

double
TimeYield(void)
{
	return TimeOne(RepeatYield, DELAY_NONE);
}

double
TimeSleep(void)
{
	return TimeOne(RepeatSleep, DELAY_NONE);
}

double
TimeClock(void)
{
	return TimeOne(RepeatClock, DELAY_NONE);
}

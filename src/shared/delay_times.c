/*-------------------------------------------------------------------------
 *
 * delay_times.c
 *	  What the ways of waiting really cost on this machine, in nanoseconds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>
#include <sched.h>

#include "port/clock.h"
#include "shared/delay.h"
#include "shared/delay_times.h"
#include "shared/median.h"

#define SAMPLES 15
#define MIN_SAMPLE (100 * NS_PER_USEC)
#define MAX_REPEATS (1 << 24)

typedef void (*RepeatFunction)(int repeats, Delay delay);

static void
RepeatInstruction(int repeats, Delay delay)
{
	pg_atomic_uint32 phase;
	Waiter waiter = {.phase = &phase};
	uint32 word = 0;

	pg_atomic_init_u32(&phase, 0);
	(void) RepeatDelay(&waiter, delay, &word, word, repeats);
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

/* Time a delay, as the median over bursts that are long enough to hide the clock's own cost. */
static double
TimeOne(RepeatFunction function, Delay delay)
{
	double samples[SAMPLES];
	int repeats = 1;

	/* Twice, or one preemption would pass for a long enough burst. */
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
	return TimeOne(RepeatInstruction, delay);
}

/* Count the delays that take this long.  Each is timed once in a connection. */
int
DelaysIn(int ns, Delay delay)
{
	static double lengths[DELAY_KINDS];

	if (lengths[delay] == 0)
		lengths[delay] = TimeDelay(delay);
	return (int) Max(rint(ns / lengths[delay]), 1);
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

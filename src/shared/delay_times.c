/*-------------------------------------------------------------------------
 *
 * delay_times.c
 *	  Measures how long delay instructions, yields and sleeps take on this machine.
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

/*
 * Return the nanoseconds that one repetition takes.  This is the median over several
 * bursts, each long enough for the cost of reading the clock not to matter.
 */
static double
TimeOne(RepeatFunction function, Delay delay)
{
	double samples[SAMPLES];
	int repeats = 1;

	/* Search twice, since a preemption can make one short burst look long enough. */
	for (int search = 0; search < 2; search++)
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

/* Return how many delays take "ns" nanoseconds.  Each kind is timed once per connection. */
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

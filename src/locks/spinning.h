/*-------------------------------------------------------------------------
 *
 * spinning.h
 *	  How our own spinlocks wait, so that they differ in their protocol alone.
 *
 * After each failed try a waiter delays, and after "spins" of them it parks,
 * which is to sleep or to yield.  The defaults follow the server's rules.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SPINNING_H
#define SPINSTRESS_SPINNING_H

#include <sched.h>

#include "port/sleep.h"
#include "shared/delay.h"

typedef enum Park
{
	PARK_SLEEP,
	PARK_YIELD,
	PARK_NEVER
} Park;

/* This comes first in the options of a lock that uses it. */
typedef struct SpinOptions
{
	Delay delay;
	DelayCount count;
	int backoff; /* 0: off */
	int spins;	 /* 0: adaptive */
	Park park;
	int first_sleep;
} SpinOptions;

/* clang-format off */
#define PAUSING_OPTIONS \
	DELAY_OPTION(offsetof(SpinOptions, delay)), \
	{"count", offsetof(SpinOptions, count), \
	 OPTION_DELAYS, .min = 1, .max = 65536, .initial = 1, \
	 .description = "Delay instructions after each failed try; with a unit, as many as take that long"}, \
	{"backoff", offsetof(SpinOptions, backoff), \
	 OPTION_NUMBER, WORDS("off"), .max = 65536, \
	 .description = "Double the count after each failed try, with random jitter, up to this"}
#define SPINNING_OPTIONS \
	PAUSING_OPTIONS, \
	{"spins", offsetof(SpinOptions, spins), \
	 OPTION_NUMBER, WORDS("adaptive"), .min = 1, .max = 1000000000, \
	 .description = "Failed tries before parking; adaptive follows the server's rule"}, \
	{"park", offsetof(SpinOptions, park), \
	 OPTION_WORD, WORDS("sleep", "yield", "never"), \
	 .description = "How a waiter gives up the CPU when its spins are used up"}, \
	{"first_sleep", offsetof(SpinOptions, first_sleep), \
	 OPTION_TIME, .min = NS_PER_USEC, .max = NS_PER_SEC, .initial = NS_PER_MSEC, \
	 .description = "Length of a wait's first sleep; later ones grow towards 1s"}
/* clang-format on */

/* The server's rule for spins=adaptive. */
#define MIN_ADAPTIVE_SPINS 10
#define MAX_ADAPTIVE_SPINS 1000
#define ADAPTIVE_GAIN 100

/* As in the server. */
#define MAX_SLEEP_US 1000000

/* Give up the CPU.  Takes the length of this sleep, and returns that of the next. */
static pg_noinline __attribute__((unused)) uint32
ParkWaiter(Waiter *me, uint32 sleep_us)
{
	const SpinOptions *options = OptionsOf(me);

	me->sleeps++;
	WAIT_GOES_ON(me, true);
	if (options->park == PARK_YIELD)
	{
		sched_yield();
		return sleep_us;
	}

	SleepFor(sleep_us * NS_PER_USEC);
	sleep_us += RandomBelow(&me->prng, sleep_us + 1);
	return sleep_us > MAX_SLEEP_US ? options->first_sleep / NS_PER_USEC : sleep_us;
}

/* A wait that spinning ended raises the limit by much; one that parked lowers it by 1. */
static inline int
AdaptSpins(int spins, bool parked)
{
	return parked ? Max(spins - 1, MIN_ADAPTIVE_SPINS) :
					Min(spins + ADAPTIVE_GAIN, MAX_ADAPTIVE_SPINS);
}

/*
 * WFE waits for the lock word to change from a given value.  That is the word as it is
 * now, if it has any of the bits that keep us out, and otherwise one that it is not.
 */
static pg_always_inline uint32
BusyWord(void *state, uint32 blocking)
{
	uint32 word = __atomic_load_n((uint32 *) state, __ATOMIC_RELAXED);

	return word & blocking ? word : blocking;
}

/*
 * Pause between two tries, for about *count delays, which a backoff then doubles.  "word" and
 * "busy" are as for ExecuteDelay().  Returns false if the run has stopped.
 */
static pg_always_inline bool
Pause(Waiter *me, uint32 *count, const volatile void *word, uint32 busy, Delay delay)
{
	const SpinOptions *options = OptionsOf(me);
	uint32 delays = *count;

	if (options->backoff)
	{
		*count = Min(*count, (uint32) options->backoff);
		delays = *count - RandomBelow(&me->prng, *count / 2 + 1);
		*count *= 2;
	}
	if (delays != 1)
		return RepeatDelay(me, delay, word, busy, delays);

	/* A single delay is inline, as it is in the server. */
	ExecuteDelay(delay, word, busy);
	return !MustStop(me);
}

/* How far one wait has come. */
typedef struct Pace
{
	int adaptive; /* the limit of spins=adaptive, which me->scratch keeps between two waits */
	int spins;
	int spins_left;
	uint32 count;
	uint32 sleep_us; /* 0 until it has parked */
} Pace;

static pg_always_inline Pace
BeginPace(const Waiter *me)
{
	const SpinOptions *options = OptionsOf(me);
	int adaptive = me->scratch ? (int) me->scratch : DEFAULT_SPINS_PER_DELAY;
	int spins = options->spins ? options->spins : adaptive;

	return (Pace){adaptive, spins, spins, options->count.number};
}

/* Do what follows a failed try, as perform_spin_delay() does.  Returns false if the run has
 * stopped. */
static pg_always_inline bool
PauseOrPark(Waiter *me, Pace *pace, const volatile void *word, uint32 busy, Delay delay)
{
	const SpinOptions *options = OptionsOf(me);

	WAIT_GOES_ON(me, false);
	if (!Pause(me, &pace->count, word, busy, delay))
		return false;

	if (options->park != PARK_NEVER && --pace->spins_left == 0)
	{
		pace->sleep_us =
			ParkWaiter(me, pace->sleep_us ? pace->sleep_us : options->first_sleep / NS_PER_USEC);
		pace->spins_left = pace->spins;
	}
	return true;
}

static pg_always_inline void
EndPace(Waiter *me, const Pace *pace)
{
	me->scratch = AdaptSpins(pace->adaptive, pace->sleep_us > 0);
}

/* A lock's wait, given the function that tries again. */
static pg_always_inline bool
SpinUntil(Waiter *me, void *state, AcquireFunction retry, uint32 blocking, Delay delay)
{
	const SpinOptions *options = OptionsOf(me);
	Pace pace = BeginPace(me);

	/*
	 * After its first try has failed, the server makes the second without a
	 * delay, and that shows in the figures.  We do the same, unless the point
	 * of the options is to back off or to park after every failed try.
	 */
	bool try_now = options->backoff == 0 && pace.spins > 1;

	while (!(try_now && retry(me, state)))
	{
		me->spins += try_now;
		try_now = true;
		if (!PauseOrPark(me, &pace, state, delay == DELAY_WFE ? BusyWord(state, blocking) : 0,
						 delay))
			return false;
	}

	EndPace(me, &pace);
	return true;
}

/*
 * Define a lock's wait, with a copy of the loop for each delay instruction.  Any bit of the
 * lock word keeps a waiter out, unless "blocking" says which do.
 */
#define DEFINE_SPINNING_WAIT(name, retry) DEFINE_WAIT_BEHIND(name, retry, PG_UINT32_MAX)
#define DEFINE_WAIT_BEHIND(name, retry, blocking) \
	static pg_noinline bool name(Waiter *me, void *state) \
	{ \
		const SpinOptions *options = OptionsOf(me); \
		return CALL_WITH_DELAY(options->delay, SpinUntil, me, state, retry, blocking); \
	} \
	extern int no_such_variable

#endif /* SPINSTRESS_SPINNING_H */

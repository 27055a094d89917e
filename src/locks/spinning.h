/*-------------------------------------------------------------------------
 *
 * spinning.h
 *	  The waiting policy that our own spinlocks share.
 *
 * After each failed attempt, a waiter executes one or more delay instructions.  After
 * "spins" failed attempts it parks, which means that it gives up the CPU by sleeping
 * or yielding.  Then it starts to spin again.  The defaults follow the server's rules.
 * Since the locks share this code, they differ only in their protocols.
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
	 .description = "Delay instructions after each failed attempt; with a unit, as many as take that long"}, \
	{"backoff", offsetof(SpinOptions, backoff), \
	 OPTION_NUMBER, WORDS("off"), .max = 65536, \
	 .description = "Double the count after each failed attempt, with random jitter, up to this"}
#define FIRST_SLEEP_OPTION \
	{"first_sleep", offsetof(SpinOptions, first_sleep), \
	 OPTION_TIME, .min = NS_PER_USEC, .max = NS_PER_SEC, .initial = NS_PER_MSEC, \
	 .description = "Length of a wait's first sleep; later ones grow towards 1s"}
#define PARK_WORDS WORDS("sleep", "yield", "never")
#define SPINNING_OPTIONS \
	PAUSING_OPTIONS, \
	{"spins", offsetof(SpinOptions, spins), \
	 OPTION_NUMBER, WORDS("adaptive"), .min = 1, .max = 1000000000, \
	 .description = "Failed attempts before the waiter sleeps or yields; adaptive follows the server's rule"}, \
	{"park", offsetof(SpinOptions, park), \
	 OPTION_WORD, PARK_WORDS, \
	 .description = "How a waiter gives up the CPU when its spins are used up"}, \
	FIRST_SLEEP_OPTION

/*
 * A queue lock takes these.  As published, it only ever spins, so that is the default.
 * It has no spins=adaptive, which needs me->scratch, where a ticket lock keeps its ticket.
 */
#define QUEUE_OPTIONS \
	DELAY_OPTION(offsetof(SpinOptions, delay)), \
	{"spins", offsetof(SpinOptions, spins), \
	 OPTION_NUMBER, .min = 1, .max = 1000000000, .initial = DEFAULT_SPINS_PER_DELAY, \
	 .description = "Polls before a waiter in the queue sleeps or yields, if park says that it does"}, \
	{"park", offsetof(SpinOptions, park), \
	 OPTION_WORD, PARK_WORDS, .initial = PARK_NEVER, \
	 .description = "How a waiter gives up the CPU when its spins are used up; it keeps its place in the queue"}, \
	FIRST_SLEEP_OPTION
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
	WAIT_HOOK(me, true);
	if (options->park == PARK_YIELD)
	{
		sched_yield();
		return sleep_us;
	}

	SleepFor(sleep_us * NS_PER_USEC);
	sleep_us += RandomBelow(&me->prng, sleep_us + 1);
	return sleep_us > MAX_SLEEP_US ? options->first_sleep / NS_PER_USEC : sleep_us;
}

/* Adjust the limit after a wait: up by 100 if spinning sufficed, and down by 1 if we parked. */
static inline int
AdaptSpins(int spins, bool parked)
{
	return parked ? Max(spins - 1, MIN_ADAPTIVE_SPINS) :
					Min(spins + ADAPTIVE_GAIN, MAX_ADAPTIVE_SPINS);
}

/*
 * Return the value to pass to WFE, which waits as long as the lock word has that
 * value.  If the word has any of the bits that block us, this is its current value.
 * Otherwise it is a different value, so that WFE does not wait.
 */
static pg_always_inline uint32
BusyWord(void *state, uint32 blocking)
{
	uint32 word = __atomic_load_n((uint32 *) state, __ATOMIC_RELAXED);

	return word & blocking ? word : blocking;
}

/*
 * Execute *count delays between two attempts.  With backoff, the number has random
 * jitter, and *count is doubled for the next call.  "word" and "busy" are passed to
 * ExecuteDelay().  Returns false if the run has stopped.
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

/* The state of one wait, like the server's SpinDelayStatus. */
typedef struct SpinState
{
	int adaptive; /* the limit for spins=adaptive, kept in me->scratch between waits */
	int spins;
	int spins_left;
	uint32 count;
	uint32 sleep_us; /* 0 until it has parked */
} SpinState;

static pg_always_inline SpinState
BeginSpinning(const Waiter *me)
{
	const SpinOptions *options = OptionsOf(me);
	int adaptive = me->scratch ? (int) me->scratch : DEFAULT_SPINS_PER_DELAY;
	int spins = options->spins ? options->spins : adaptive;

	return (SpinState){adaptive, spins, spins, options->count.number};
}

/* Count a failed attempt towards "spins", and park if those are used up. */
static pg_always_inline void
ParkIfDue(Waiter *me, SpinState *spin)
{
	const SpinOptions *options = OptionsOf(me);

	if (options->park == PARK_NEVER || --spin->spins_left > 0)
		return;

	if (spin->sleep_us == 0)
		spin->sleep_us = options->first_sleep / NS_PER_USEC;
	spin->sleep_us = ParkWaiter(me, spin->sleep_us);
	spin->spins_left = spin->spins;
}

/*
 * Delay after a failed attempt, and park if it is time to, as perform_spin_delay()
 * does.  Returns false if the run has stopped.
 */
static pg_always_inline bool
PauseOrPark(Waiter *me, SpinState *spin, const volatile void *word, uint32 busy, Delay delay)
{
	WAIT_HOOK(me, false);
	if (!Pause(me, &spin->count, word, busy, delay))
		return false;

	ParkIfDue(me, spin);
	return true;
}

/* Finish a successful wait, as finish_spin_delay() does. */
static pg_always_inline void
EndSpinning(Waiter *me, const SpinState *spin)
{
	me->scratch = AdaptSpins(spin->adaptive, spin->sleep_us > 0);
}

/* Wait for a lock by calling "retry" until it succeeds.  Returns false if the run stops. */
static pg_always_inline bool
SpinUntil(Waiter *me, void *state, AcquireFunction retry, uint32 blocking, Delay delay)
{
	const SpinOptions *options = OptionsOf(me);
	SpinState spin = BeginSpinning(me);

	/*
	 * After the first attempt has failed, the server makes the second one without a
	 * delay, which affects the results.  We do the same, unless the options ask to
	 * back off or to park after every failed attempt.
	 */
	bool try_now = options->backoff == 0 && spin.spins > 1;

	for (;;)
	{
		uint32 busy;

		if (try_now)
		{
			if (retry(me, state))
				break;
			me->spins++;
		}
		try_now = true;

		busy = delay == DELAY_WFE ? BusyWord(state, blocking) : 0;
		if (!PauseOrPark(me, &spin, state, busy, delay))
			return false;
	}

	EndSpinning(me, &spin);
	return true;
}

/*
 * Define a lock's wait function, with a copy of the loop for each delay instruction.
 * "blocking" has the bits of the lock word that keep this waiter out, which by default
 * is all of them.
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

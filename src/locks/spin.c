/*-------------------------------------------------------------------------
 *
 * spin.c
 *	  The slock_t family: a test-and-set lock with every choice left open.
 *
 * After each failed try a waiter delays, and after "spins" of them it parks.
 * The defaults follow the server's rules for both.
 *
 * Ordering: the exchange that wins is an acquire, and the store of zero a
 * release.  A read before the exchange is only a hint, and needs none.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sched.h>

#include "slock.h"

/* The server's rule for spins=adaptive, and its longest sleep. */
#define MIN_ADAPTIVE_SPINS 10
#define MAX_ADAPTIVE_SPINS 1000
#define ADAPTIVE_GAIN 100
#define MAX_SLEEP_US 1000000

static pg_attribute_always_inline bool
TryWord(void *state, Width width, bool read_first)
{
	switch (width)
	{
		case WIDTH_1:
			return !(read_first && *(volatile uint8 *) state) &&
				   !__atomic_exchange_n((uint8 *) state, 1, __ATOMIC_ACQUIRE);
		case WIDTH_4:
			return !(read_first && *(volatile uint32 *) state) &&
				   !__atomic_exchange_n((uint32 *) state, 1, __ATOMIC_ACQUIRE);
		default:
			return (!read_first || SLOCK_LOOKS_FREE((volatile slock_t *) state)) &&
				   SlockTry(NULL, state);
	}
}

static pg_attribute_always_inline void
ReleaseWord(void *state, Width width)
{
	if (width == WIDTH_1)
		__atomic_store_n((uint8 *) state, 0, __ATOMIC_RELEASE);
	else if (width == WIDTH_4)
		__atomic_store_n((uint32 *) state, 0, __ATOMIC_RELEASE);
	else
		SlockRelease(NULL, state);
}

/* Give up the CPU.  Takes the length of this sleep, and returns the next. */
static pg_noinline uint32
ParkWaiter(Waiter *me, uint32 sleep_us)
{
	me->sleeps++;
	if (me->strategy.park == PARK_YIELD)
	{
		sched_yield();
		return sleep_us;
	}

	pg_usleep(sleep_us);
	sleep_us += RandomBelow(&me->prng, sleep_us + 1);
	return sleep_us > MAX_SLEEP_US ? me->strategy.first_sleep / NS_PER_USEC : sleep_us;
}

/* Spinning that paid earns much more of it; spinning in vain, a little less. */
static inline int
AdaptSpins(int spins, bool parked)
{
	return parked ? Max(spins - 1, MIN_ADAPTIVE_SPINS) :
					Min(spins + ADAPTIVE_GAIN, MAX_ADAPTIVE_SPINS);
}

static pg_attribute_always_inline bool
WaitForWord(Waiter *me, void *state, Width width, Delay delay)
{
	const Strategy *strategy = &me->strategy;
	int adaptive = me->scratch ? (int) me->scratch : DEFAULT_SPINS_PER_DELAY;
	int spins = strategy->spins ? strategy->spins : adaptive;
	int spins_left = spins;
	uint32 count = strategy->count;
	uint32 sleep_us = 0;

	/*
	 * The server tries again at once, and that shows in the figures.  Backing
	 * off, or parking after every failed try, means not doing so.
	 */
	bool try_now = strategy->backoff == 0 && spins > 1;

	while (!(try_now && TryWord(state, width, strategy->test != TEST_NEVER)))
	{
		uint32 delays = count;

		me->spins += try_now;
		try_now = true;

		if (strategy->backoff)
		{
			count = Min(count, (uint32) strategy->backoff);
			delays = count - RandomBelow(&me->prng, count / 2 + 1);
			count *= 2;
		}
		do
		{
			ExecuteDelay(delay, state, 1);
			if (MustStop(me))
				return false;
		} while (--delays > 0);

		if (strategy->park != PARK_NEVER && --spins_left == 0)
		{
			sleep_us = ParkWaiter(me, sleep_us ? sleep_us : strategy->first_sleep / NS_PER_USEC);
			spins_left = spins;
		}
	}

	me->scratch = AdaptSpins(adaptive, sleep_us > 0);
	return true;
}

/* For one width, a loop whose first try reads the lock and one whose does not. */
#define DEFINE_WIDTH(name, width) \
	static pg_attribute_always_inline bool name##Try(Waiter *me, void *state) \
	{ \
		return TryWord(state, width, false); \
	} \
	static pg_attribute_always_inline bool name##ReadAndTry(Waiter *me, void *state) \
	{ \
		return TryWord(state, width, true); \
	} \
	static pg_noinline bool name##Wait(Waiter *me, void *state) \
	{ \
		return CALL_WITH_DELAY(me->strategy.delay, WaitForWord, me, state, width); \
	} \
	static pg_attribute_always_inline void name##Release(Waiter *me, void *state) \
	{ \
		ReleaseWord(state, width); \
	} \
	DEFINE_HAMMER(name##Hammer, name##Try, name##Wait, name##Release); \
	DEFINE_HAMMER(name##ReadingHammer, name##ReadAndTry, name##Wait, name##Release)

DEFINE_WIDTH(Spin, WIDTH_SLOCK);
DEFINE_WIDTH(Spin1, WIDTH_1);
DEFINE_WIDTH(Spin4, WIDTH_4);

static uint64
FamilyHammer(Hammer *hammer, uint64 iters)
{
	static const HammerFunction hammers[][2] = {
		[WIDTH_SLOCK] = {SpinHammer, SpinReadingHammer},
		[WIDTH_1] = {Spin1Hammer, Spin1ReadingHammer},
		[WIDTH_4] = {Spin4Hammer, Spin4ReadingHammer},
	};
	const Strategy *strategy = &hammer->waiter.strategy;

	return hammers[strategy->width][strategy->test == TEST_ALWAYS](hammer, iters);
}

const LockType SpinLock = {
	.hammer = FamilyHammer,
	.options = OPTIONS_SPIN | OPTIONS_DELAY,
	.counts_spins = true,
	.counts_sleeps = true,
	.init = SlockInit,
};

/*-------------------------------------------------------------------------
 *
 * futex.c
 *	  Spin, then wait in the kernel: the mutex of Drepper's "Futexes Are Tricky".
 *
 * The lock word is FREE, HELD or HELD_WITH_SLEEPERS.  A waiter first spins for a
 * while.  Then it sets the word to HELD_WITH_SLEEPERS and sleeps on it.  A release
 * makes a system call only if it finds that value.  A waiter that has slept cannot
 * know whether others are still asleep, so it takes the lock as HELD_WITH_SLEEPERS.
 *
 * Ordering: any operation that changes the word from FREE is an acquire, and the
 * exchange back to FREE is a release.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/futex_calls.h"
#include "shared/lock.h"

#define FREE 0
#define HELD 1
#define HELD_WITH_SLEEPERS 2

typedef struct FutexOptions
{
	int spins;
} FutexOptions;

static const Option FutexOptionTable[] = {
	{"spins", offsetof(FutexOptions, spins), OPTION_NUMBER, .max = 1000000000, .initial = 100,
	 .description = "Further attempts before waiting in the kernel"},
	{NULL},
};

static pg_always_inline bool
FutexLockTry(Waiter *me, void *state)
{
	uint32 expected = FREE;

	return __atomic_compare_exchange_n((uint32 *) state, &expected, HELD, false, __ATOMIC_ACQUIRE,
									   __ATOMIC_RELAXED);
}

static pg_always_inline bool
FutexLockWait(Waiter *me, void *state)
{
	const FutexOptions *options = OptionsOf(me);
	uint32 *word = state;

	for (int i = 0; i < options->spins && !MustStop(me); i++)
	{
		SERVER_SPIN_DELAY();
		if (__atomic_load_n(word, __ATOMIC_RELAXED) == FREE && FutexLockTry(me, state))
			return true;
		me->spins++;
	}

	/*
	 * We use no timeout, because that would hide a lost wake-up.  When the run stops,
	 * our SIGALRM ends the sleep.
	 */
	while (__atomic_exchange_n(word, HELD_WITH_SLEEPERS, __ATOMIC_ACQUIRE) != FREE)
	{
		if (MustStop(me))
			return false;
		me->spins++;
		me->sleeps += FutexWait(word, HELD_WITH_SLEEPERS, NULL);
	}
	return true;
}

static pg_always_inline void
FutexLockRelease(Waiter *me, void *state)
{
	if (unlikely(__atomic_exchange_n((uint32 *) state, FREE, __ATOMIC_RELEASE) != HELD))
		FutexWake(state, 1);
}

const LockType MyLock = {
	.protocol = {FutexLockTry, FutexLockWait, FutexLockRelease},
	.options = FutexOptionTable,
	.size = sizeof(uint32),
	.counts_spins = true,
	.counts_sleeps = true,
	.unavailable = FutexUnavailable,
};

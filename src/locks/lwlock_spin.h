/*-------------------------------------------------------------------------
 *
 * lwlock_spin.h
 *	  How a waiter spins for an LWLock before it sleeps, in the microbenchmark and in a server.
 *
 * The waiter only reads the lock's state, and tries again whenever that looks free.  The
 * reading is a mere hint, since it is the server's own function that takes the lock.
 *
 * Spinning pays only while the holder runs, and no other process wants our CPU.  A spin that
 * fails shows that either the holds are long or holders get preempted, and in the second case
 * even those that succeed take CPU time from others.  So with adapt=on, a failure weighs far more
 * than a success: it adds a debt to the lock's tranche, of which each later wait pays off 1.
 * A process that owes more than one failure spins only briefly, and not at all behind sleepers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LWLOCK_SPIN_H
#define SPINSTRESS_LWLOCK_SPIN_H

#include "storage/lwlock.h"
#include "storage/proclist.h"

#include "locks/spinning.h"

/* perl/Spinstress/Patch/Lwlock.pm has these too. */
#define FAILED_SPIN_DEBT 1000
#define BRIEF_SPIN_DIVISOR 8
#define DEBT_SLOTS 256

typedef struct LWLockOptions
{
	SpinOptions spinning; /* its "spins" is 0 for the server's way, and it does not park */
	int adapt;
	char only[NAMEDATALEN];
} LWLockOptions;

ASSERT_OPTIONS_FIT(LWLockOptions);

/* What one process owes for each tranche.  Beyond this many tranches, some share a debt. */
typedef struct SpinDebts
{
	int16 of_tranche[DEBT_SLOTS];
} SpinDebts;

/* The bit of a lock's state that shows a writer.  Readers are counted in the bits below it. */
static uint32 WriterBit;

/* The bit is private to lwlock.c and differs between versions, so we take a lock to see it. */
static void
FindWriterBit(void)
{
	LWLock lock;

	LWLockInitialize(&lock, LWTRANCHE_LOCK_MANAGER);
	WriterBit = pg_atomic_read_u32(&lock.state);
	(void) LWLockConditionalAcquire(&lock, LW_EXCLUSIVE);
	WriterBit ^= pg_atomic_read_u32(&lock.state);
	LWLockRelease(&lock);
}

static inline bool
SpinsWith(const void *options)
{
	return ((const SpinOptions *) options)->spins > 0;
}

/* Look at a lock up to so many times, each after a pause.  Returns whether we have got it. */
static pg_always_inline bool
WatchLWLock(Waiter *me, LWLock *lock, LWLockMode mode, int looks, Delay delay)
{
	const SpinOptions *options = OptionsOf(me);
	uint32 blocking = mode == LW_SHARED ? WriterBit : 2 * WriterBit - 1;
	uint32 count = options->count.number;

	for (; looks > 0; looks--)
	{
		WAIT_GOES_ON(me, false);
		if (!Pause(me, &count, &lock->state,
				   delay == DELAY_WFE ? BusyWord(&lock->state, blocking) : 0, delay))
			break;
		if (!(pg_atomic_read_u32(&lock->state) & blocking) && LWLockConditionalAcquire(lock, mode))
			return true;
		me->spins++;
	}
	return false;
}

/* Spin after a failed first try.  Returns whether that has got the lock. */
static pg_noinline bool
SpinForLWLock(Waiter *me, LWLock *lock, LWLockMode mode, SpinDebts *debts)
{
	const LWLockOptions *options = OptionsOf(me);
	int16 *debt = &debts->of_tranche[lock->tranche % DEBT_SLOTS];
	bool brief = *debt > FAILED_SPIN_DEBT;
	int looks = options->spinning.spins;

	if (*debt > 0)
		(*debt)--;
	if (brief)
		looks = proclist_is_empty(&lock->waiters) ? looks / BRIEF_SPIN_DIVISOR : 0;
	if (CALL_WITH_DELAY(options->spinning.delay, WatchLWLock, me, lock, mode, looks))
		return true;
	if (options->adapt && !brief)
		*debt += FAILED_SPIN_DEBT;
	return false;
}

#endif /* SPINSTRESS_LWLOCK_SPIN_H */

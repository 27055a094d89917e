/*-------------------------------------------------------------------------
 *
 * lwlock_spin.h
 *	  Spinning for an LWLock before sleeping, in the microbenchmark and in a server.
 *
 * The waiter polls the lock's state, and calls LWLockConditionalAcquire() whenever the
 * lock looks free.  The poll is only a hint, so it needs no memory ordering.
 *
 * Spinning helps only while the holder is running and no other process needs our CPU.
 * If a waiter spins without getting the lock, either the lock is held for long or its
 * holders get preempted.  In the second case, even successful spins take CPU time from
 * other processes.  So with adapt=on, a failure counts far more than a success.
 *
 * Each process keeps a number for each tranche, called its debt.  A failed spin adds
 * FAILED_SPIN_DEBT to it, and every later wait subtracts 1.  While the debt is greater
 * than that of one failure, the process spins only briefly, and not at all if others
 * are already asleep on the lock.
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
	SpinOptions spinning; /* spins=0 means no spinning; "park" is not used */
	int adapt;
	char only[NAMEDATALEN];
} LWLockOptions;

ASSERT_OPTIONS_FIT(LWLockOptions);

/* One process's debt for each tranche.  If there are more tranches than slots, some share one. */
typedef struct SpinDebts
{
	int16 of_tranche[DEBT_SLOTS];
} SpinDebts;

/* The bit of a lock's state that shows a writer.  Readers are counted in the bits below it. */
static uint32 WriterBit;

/* Find that bit, by taking a lock.  It is private to lwlock.c, and differs between versions. */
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

/* Poll a lock up to this many times, with a delay before each.  Returns whether we got it. */
static pg_always_inline bool
PollLWLock(Waiter *me, LWLock *lock, LWLockMode mode, int polls, Delay delay)
{
	const SpinOptions *options = OptionsOf(me);
	uint32 blocking = mode == LW_SHARED ? WriterBit : 2 * WriterBit - 1;
	uint32 count = options->count.number;

	for (; polls > 0; polls--)
	{
		uint32 busy;

		WAIT_HOOK(me, false);
		busy = delay == DELAY_WFE ? BusyWord(&lock->state, blocking) : 0;
		if (!Pause(me, &count, &lock->state, busy, delay))
			break;
		if (!(pg_atomic_read_u32(&lock->state) & blocking) && LWLockConditionalAcquire(lock, mode))
			return true;
		me->spins++;
	}
	return false;
}

/* Spin after the first attempt has failed.  Returns whether we got the lock. */
static pg_noinline bool
SpinForLWLock(Waiter *me, LWLock *lock, LWLockMode mode, SpinDebts *debts)
{
	const LWLockOptions *options = OptionsOf(me);
	int16 *debt = &debts->of_tranche[lock->tranche % DEBT_SLOTS];
	bool brief = *debt > FAILED_SPIN_DEBT;
	int polls = options->spinning.spins;

	if (*debt > 0)
		(*debt)--;
	if (brief)
		polls = proclist_is_empty(&lock->waiters) ? polls / BRIEF_SPIN_DIVISOR : 0;
	if (CALL_WITH_DELAY(options->spinning.delay, PollLWLock, me, lock, mode, polls))
		return true;
	if (options->adapt && !brief)
		*debt += FAILED_SPIN_DEBT;
	return false;
}

#endif /* SPINSTRESS_LWLOCK_SPIN_H */

/*-------------------------------------------------------------------------
 *
 * ticket.c
 *	  The ticket lock: draw a number, and wait until it is served.
 *
 * To acquire the lock, a worker draws a ticket by incrementing "next", and polls
 * "serving" until that equals its ticket.  To release the lock, it stores the
 * following number in "serving".  The ticket is kept in me->scratch meanwhile.
 *
 * With more workers than CPUs, the next in line has often been preempted, and the other
 * waiters spin through their time slices before it runs again.  With park=yield, they
 * give up the CPU instead.  A release does not wake a waiter that sleeps.
 *
 * A waiter that gives up never passes the lock on, so nobody behind it can get the
 * lock.  That is harmless, since it happens only after the run has stopped, when all
 * other waiters give up too.
 *
 * Ordering: the load that sees our ticket in "serving" is an acquire, and the store of
 * the next number is a release.  Drawing a ticket needs no ordering.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/spinning.h"

static const Option TicketOptionTable[] = {QUEUE_OPTIONS, {NULL}};

typedef struct Tickets
{
	uint32 serving;
	uint32 next;
} Tickets;

static pg_always_inline bool
TicketTry(Waiter *me, void *state)
{
	Tickets *tickets = state;
	uint32 mine = __atomic_fetch_add(&tickets->next, 1, __ATOMIC_RELAXED);

	me->scratch = mine;
	return __atomic_load_n(&tickets->serving, __ATOMIC_ACQUIRE) == mine;
}

static pg_always_inline bool
AwaitTurn(Waiter *me, Tickets *tickets, Delay delay)
{
	SpinState spin = BeginSpinning(me);
	uint32 serving;

	while ((serving = __atomic_load_n(&tickets->serving, __ATOMIC_ACQUIRE)) != me->scratch)
	{
		if (MustStop(me))
			return false;
		me->spins++;
		ExecuteDelay(delay, &tickets->serving, serving);
		ParkIfDue(me, &spin);
	}
	return true;
}

static pg_always_inline bool
TicketWait(Waiter *me, void *state)
{
	const SpinOptions *options = OptionsOf(me);

	return CALL_WITH_DELAY(options->delay, AwaitTurn, me, state);
}

static pg_always_inline void
TicketRelease(Waiter *me, void *state)
{
	__atomic_store_n(&((Tickets *) state)->serving, me->scratch + 1, __ATOMIC_RELEASE);
}

const LockType MyLock = {
	.protocol = {TicketTry, TicketWait, TicketRelease},
	.options = TicketOptionTable,
	.size = sizeof(Tickets),
	.counts_spins = true,
	.counts_sleeps = true,
	.first_come_first_served = true,
};

/*-------------------------------------------------------------------------
 *
 * delays.c
 *	  Lists the pauses, yields and sleeps of the wait loops in src/locks/.
 *
 * The loops are compiled here with each of those replaced by a function that
 * only notes it.  The programs of t/data/tree print the same list for the code
 * that "spinstress patch" writes, and t/command/patch.pl compares the two.
 * Both take their random numbers from random(), with its default seed.
 *
 * It is part of the library of probe.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sched.h>

#include "lib/stringinfo.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"

#include "options/strategy.h"
#include "port/sleep.h"
#include "shared/delay.h"
#include "sql/arguments.h"

PG_FUNCTION_INFO_V1(probe_delays);

static StringInfoData Events;

/* The lock is released after this many more delay instructions. */
static int64 DelaysUntilRelease;

/* In a wait for an LWLock, we hold it ourselves until then. */
static LWLock *HeldLWLock;

static bool
NotePause(uint32 delays)
{
	appendStringInfo(&Events, "pause=%u ", delays);
	DelaysUntilRelease -= delays;
	if (HeldLWLock != NULL && DelaysUntilRelease <= 0)
	{
		LWLockRelease(HeldLWLock);
		HeldLWLock = NULL;
	}
	return true;
}

static bool
IsReleased(Waiter *me, void *state)
{
	return DelaysUntilRelease <= 0;
}

#define ExecuteDelay(delay, word, busy) ((void) NotePause(1))
#define RepeatDelay(me, delay, word, busy, count) NotePause(count)
#define sched_yield() appendStringInfoString(&Events, "yield ")
#define SleepFor(ns) appendStringInfo(&Events, "sleep=%d ", (int) ((ns) / NS_PER_USEC))
#define RandomBelow(prng, limit) ((uint32) random() % (limit))

#include "locks/lwlock_spin.h"

DEFINE_SPINNING_WAIT(WaitForSpinlock, IsReleased);

static bool
WaitForLWLock(Waiter *me, SpinDebts *debts)
{
	LWLock lock;
	bool acquired;

	FindWriterBit();
	LWLockInitialize(&lock, LWTRANCHE_LOCK_MANAGER);
	LWLockAcquire(&lock, LW_EXCLUSIVE);
	HeldLWLock = &lock;
	acquired = SpinForLWLock(me, &lock, LW_EXCLUSIVE, debts);

	/* Either the spin has taken the lock, or we still hold it from before. */
	HeldLWLock = NULL;
	LWLockRelease(&lock);
	return acquired;
}

/*
 * probe_delays(strategy, holds, is_lwlock) makes a wait for each of the numbers in
 * "holds", which say for how many delay instructions the lock stays busy.  It returns a
 * line for each wait, which ends in "acquired", or in "queued" if an LWLock's spin fails.
 */
Datum
probe_delays(PG_FUNCTION_ARGS)
{
	List *holds = TextsArg(fcinfo, 1, "holds");
	bool is_lwlock = PG_GETARG_BOOL(2);
	Request request = {0};
	pg_atomic_uint32 phase;
	Waiter me = {.phase = &phase};
	SpinDebts debts = {0};
	uint32 word = 0;

	(void) ParseRequest(TextArg(fcinfo, 0, "strategy"), "", &request);
	me.options = request.strategy.options;
	pg_atomic_init_u32(&phase, 0);
	initStringInfo(&Events);
	srandom(1);

	foreach_ptr (char, hold, holds)
	{
		bool acquired;

		DelaysUntilRelease = strtol(hold, NULL, 10);
		if (is_lwlock)
			acquired = WaitForLWLock(&me, &debts);
		else
			acquired = WaitForSpinlock(&me, &word);
		appendStringInfoString(&Events, acquired ? "acquired\n" : "queued\n");
	}
	PG_RETURN_TEXT_P(cstring_to_text(Events.data));
}

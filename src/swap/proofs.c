/*-------------------------------------------------------------------------
 *
 * proofs.c
 *	  Shows that the server's own compiled code reaches ours, before anything is measured.
 *
 * If the compiler has inlined a lock function, or a patch does without it, we never hear of
 * the calls.  So we have the server take locks in a way that we know.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "storage/condition_variable.h"
#include "utils/timeout.h"

#include "port/clock.h"
#include "shared/delay_times.h"
#include "shared/median.h"
#include "swap/board.h"
#include "swap/ledger.h"
#include "swap/proofs.h"

#define PROOF_MS 2

#define TIMINGS 15
#define PAIRS_PER_TIMING 2000

static ConditionVariable Bait;

static void
ReleaseBait(void)
{
	SpinLockInit(&Bait.mutex);
}

/*
 * Have the server wait for a spinlock, which a timer releases.  We try again with a
 * longer timer, in case it went off before the wait began.
 */
bool
WaitsAreSwapped(void)
{
	TimeoutId timer = RegisterTimeout(USER_TIMEOUT, ReleaseBait);
	int64 before = MySlot->waits;

	for (int ms = PROOF_MS; ms < 1000 && MySlot->waits == before; ms *= 4)
	{
		ConditionVariableInit(&Bait);
		SpinLockAcquire(&Bait.mutex);
		enable_timeout_after(timer, ms);
		ConditionVariableSignal(&Bait);
	}
	return MySlot->waits > before;
}

/* Return how many calls of one kind are counted while a function of the server runs. */
static int64
CallsIn(XLogRecPtr (*function)(void), Access access)
{
	int64 calls = 0;

	/* The new turn empties our ledger, unless no call reaches us. */
	uint32 turn = pg_atomic_add_fetch_u32(&TheCensus->turn, 1);

	(void) function();
	for (int i = 0; MyLedger && MyLedger->turn == turn && i < MyLedger->site_count; i++)
		calls += MyLedger->sites[i].access == access ? MyLedger->sites[i].count : 0;
	return calls;
}

/* Have the server take each WAL insertion lock.  Returns their number; 0 if we have missed it. */
int
CountWalInsertLocks(void)
{
	int64 taken = CallsIn(GetLastImportantRecPtr, ACCESS_EXCLUSIVE);

	return taken == CallsIn(GetLastImportantRecPtr, ACCESS_RELEASE) ? (int) taken : 0;
}

/* Have the server take one spinlock, without a wait. */
bool
SpinlocksAreCounted(void)
{
	return CallsIn(GetRedoRecPtr, ACCESS_SPIN) == 1;
}

static double
TimePair(const LockFunctions *functions)
{
	LWLock lock;
	int64 began;

	LWLockInitialize(&lock, LWTRANCHE_LOCK_MANAGER);
	began = NowNs() - TimePaused();
	for (int i = 0; i < PAIRS_PER_TIMING; i++)
	{
		functions->acquire(&lock, LW_EXCLUSIVE);
		functions->release(&lock);
	}
	return (double) (NowNs() - TimePaused() - began) / PAIRS_PER_TIMING;
}

/* Measure what the clock and the counting add to a hold. */
void
TimeOwnCosts(void)
{
	const LockFunctions counted = {.acquire = LWLockAcquire, .release = LWLockRelease};
	double costs[TIMINGS];

	TheCensus->clock_cost = TimeClock();
	for (int i = 0; i < TIMINGS; i++)
		costs[i] = (TimePair(&counted) - TimePair(&Uncounted)) / 2;
	TheCensus->call_cost = fmax(Median(costs, TIMINGS), 0);
}

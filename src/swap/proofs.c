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
#include "storage/buf_internals.h"
#include "storage/condition_variable.h"
#include "utils/timeout.h"

#include "port/clock.h"
#include "shared/median.h"
#include "swap/board.h"
#include "profile/ledger.h"
#include "swap/proofs.h"

#define PROOF_MS 2

#define TIMINGS 15
#define EMPTY_HOLDS 60
#define NESTED_HOLDS 20000

static struct
{
	ConditionVariable variable;
	BufferDesc buffer;
} Bait;

static void
ReleaseBait(void)
{
	SpinLockInit(&Bait.variable.mutex);
	memset(&Bait.buffer, 0, sizeof(Bait.buffer));
}

/*
 * Have the server wait for a spinlock or a buffer header, which a timer releases.  We try
 * again with a longer timer, in case it went off before the wait began.
 */
bool
SpinningIsSwapped(bool for_buffer)
{
	TimeoutId timer = RegisterTimeout(USER_TIMEOUT, ReleaseBait);

	LastSpinning = SPUN_NOWHERE;
	for (int ms = PROOF_MS; ms < 1000 && LastSpinning == SPUN_NOWHERE; ms *= 4)
	{
		ConditionVariableInit(&Bait.variable);
		ReleaseBait();
		SpinLockAcquire(&Bait.variable.mutex);
		(void) LockBufHdr(&Bait.buffer);
		enable_timeout_after(timer, ms);
		if (for_buffer)
			(void) LockBufHdr(&Bait.buffer);
		else
			ConditionVariableSignal(&Bait.variable);
	}
	return LastSpinning == (for_buffer ? SPUN_IN_LOOP : SPUN_IN_S_LOCK);
}

/* Have the server take some LWLocks.  If the calls reach us, they see that the turn has changed. */
bool
LWLocksAreSwapped(void)
{
	SeenTurns[KIND_LWLOCK]--;
	(void) GetLastImportantRecPtr();
	return !TurnHasChanged(KIND_LWLOCK);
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

/* Return what a hold with nothing in it is taken to last.  The first of a turn are all timed. */
static double
TimeEmptyHold(LWLock *lock)
{
	(void) pg_atomic_fetch_add_u32(&TheCensus->turn, 1);
	for (int i = 0; i < EMPTY_HOLDS; i++)
	{
		LWLockAcquire(lock, LW_EXCLUSIVE);
		LWLockRelease(lock);
	}
	return MyLedger->sites[0].held / MyLedger->sites[0].weight;
}

/* Return the time of one call of these functions, within a hold that is being timed. */
static double
TimeNestedCall(const LockFunctions *functions, LWLock *outer, LWLock *inner)
{
	int64 elapsed;

	LWLockAcquire(outer, LW_EXCLUSIVE);
	elapsed = TimePaused() - NowNs();
	for (int i = 0; i < NESTED_HOLDS; i++)
	{
		functions->acquire(inner, LW_EXCLUSIVE);
		functions->release(inner);
	}
	elapsed += NowNs() - TimePaused();
	LWLockRelease(outer);
	return (double) elapsed / (2 * NESTED_HOLDS);
}

/* Measure what our own work adds to a hold. */
void
TimeOwnCosts(void)
{
	const LockFunctions counted = {.acquire = LWLockAcquire, .release = LWLockRelease};
	LWLock outer, inner;
	double costs[TIMINGS];

	LWLockInitialize(&outer, LWTRANCHE_LOCK_MANAGER);
	LWLockInitialize(&inner, LWTRANCHE_LOCK_MANAGER);

	TheCensus->pause_cost = TheCensus->call_cost = 0;
	for (int i = 0; i < TIMINGS; i++)
		costs[i] = TimeEmptyHold(&outer);
	TheCensus->pause_cost = Median(costs, TIMINGS);

	for (int i = 0; i < TIMINGS; i++)
		costs[i] =
			TimeNestedCall(&counted, &outer, &inner) - TimeNestedCall(&Uncounted, &outer, &inner);
	TheCensus->call_cost = fmax(Median(costs, TIMINGS), 0);

	/* The empty hold had one call in it, which was its release. */
	TheCensus->pause_cost -= TheCensus->call_cost;
}

/*-------------------------------------------------------------------------
 *
 * self_tests.c
 *	  Tests that the server's compiled code really calls our replacements.
 *
 * If the compiler has inlined a lock function, or a patch does without it, we never see the calls.
 * So before anything is measured, we call functions of the server that are known to take locks.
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
#include "swap/control_block.h"
#include "profile/counters.h"
#include "swap/self_tests.h"

#define FIRST_TIMEOUT_MS 2

#define TIMINGS 15
#define EMPTY_HOLDS 60
#define NESTED_HOLDS 20000

static struct
{
	ConditionVariable variable;
	BufferDesc buffer;
} TestLocks;

static void
ReleaseTestLocks(void)
{
	SpinLockInit(&TestLocks.variable.mutex);
	memset(&TestLocks.buffer, 0, sizeof(TestLocks.buffer));
}

/*
 * Make the server wait for a spinlock or a buffer header, which a timer releases.  Returns whether
 * our code saw that wait.  If it saw none, we try again with a longer timer, in case the timer
 * went off before the wait began.
 */
bool
SpinningIsSwapped(bool for_buffer)
{
	TimeoutId timer = RegisterTimeout(USER_TIMEOUT, ReleaseTestLocks);

	LastSpinning = SPUN_NOWHERE;
	for (int ms = FIRST_TIMEOUT_MS; ms < 1000 && LastSpinning == SPUN_NOWHERE; ms *= 4)
	{
		ConditionVariableInit(&TestLocks.variable);
		ReleaseTestLocks();
		SpinLockAcquire(&TestLocks.variable.mutex);
		(void) LockBufHdr(&TestLocks.buffer);
		enable_timeout_after(timer, ms);
		if (for_buffer)
			(void) LockBufHdr(&TestLocks.buffer);
		else
			ConditionVariableSignal(&TestLocks.variable);
	}
	return LastSpinning == (for_buffer ? SPUN_IN_LOOP : SPUN_IN_S_LOCK);
}

/*
 * Make the server take some LWLocks.  We pretend that the strategy has changed, so any call of our
 * replacement will read it again.
 */
bool
LWLocksAreSwapped(void)
{
	SeenGenerations[KIND_LWLOCK]--;
	(void) GetLastImportantRecPtr();
	return !StrategyHasChanged(KIND_LWLOCK);
}

/* Return how many calls of one kind are counted while a function of the server runs. */
static int64
CallsIn(XLogRecPtr (*function)(void), Access access)
{
	int64 calls = 0;

	/* In a new generation, the first call that is counted resets our counters. */
	uint32 generation = pg_atomic_add_fetch_u32(&Profile->generation, 1);

	(void) function();
	for (int i = 0;
		 MyCounters && MyCounters->generation == generation && i < MyCounters->site_count; i++)
		calls += MyCounters->sites[i].access == access ? MyCounters->sites[i].count : 0;
	return calls;
}

/*
 * Make the server take each WAL insertion lock.  Returns their number, or 0 if we missed any call.
 */
int
CountWalInsertLocks(void)
{
	int64 taken = CallsIn(GetLastImportantRecPtr, ACCESS_EXCLUSIVE);

	return taken == CallsIn(GetLastImportantRecPtr, ACCESS_RELEASE) ? (int) taken : 0;
}

/* Make the server take one spinlock, without a wait.  Returns whether that was counted. */
bool
SpinlocksAreCounted(void)
{
	return CallsIn(GetRedoRecPtr, ACCESS_SPIN) == 1;
}

/* Return the measured length of an empty hold.  The first holds after a reset are all timed. */
static double
TimeEmptyHold(LWLock *lock)
{
	(void) pg_atomic_fetch_add_u32(&Profile->generation, 1);
	for (int i = 0; i < EMPTY_HOLDS; i++)
	{
		LWLockAcquire(lock, LW_EXCLUSIVE);
		LWLockRelease(lock);
	}
	return MyCounters->sites[0].held / MyCounters->sites[0].weight;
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

/* Measure how much time our own work adds to a hold, so that it can be subtracted. */
void
TimeOwnCosts(void)
{
	const LockFunctions counted = {.acquire = LWLockAcquire, .release = LWLockRelease};
	LWLock outer, inner;
	double costs[TIMINGS];

	LWLockInitialize(&outer, LWTRANCHE_LOCK_MANAGER);
	LWLockInitialize(&inner, LWTRANCHE_LOCK_MANAGER);

	Profile->pause_cost = Profile->call_cost = 0;
	for (int i = 0; i < TIMINGS; i++)
		costs[i] = TimeEmptyHold(&outer);
	Profile->pause_cost = Median(costs, TIMINGS);

	for (int i = 0; i < TIMINGS; i++)
		costs[i] =
			TimeNestedCall(&counted, &outer, &inner) - TimeNestedCall(&Originals, &outer, &inner);
	Profile->call_cost = fmax(Median(costs, TIMINGS), 0);

	/* The empty hold had one call in it, which was its release. */
	Profile->pause_cost -= Profile->call_cost;
}

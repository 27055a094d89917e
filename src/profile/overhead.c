/*-------------------------------------------------------------------------
 *
 * overhead.c
 *	  Measures the time that counting and sampling add to a hold, which holds.c subtracts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "port/clock.h"
#include "profile/counters.h"
#include "shared/median.h"

#define TIMINGS 15
#define EMPTY_HOLDS 60
#define NESTED_HOLDS 20000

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
	int64 began;
	int64 paused_before;
	int64 elapsed;

	LWLockAcquire(outer, LW_EXCLUSIVE);
	paused_before = TimePaused();
	began = NowNs();
	for (int i = 0; i < NESTED_HOLDS; i++)
	{
		functions->acquire(inner, LW_EXCLUSIVE);
		functions->release(inner);
	}
	elapsed = NowNs() - began;

	/* Leave out the samples, for which a hold's clock is paused anyway. */
	elapsed -= TimePaused() - paused_before;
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

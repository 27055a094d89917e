/*-------------------------------------------------------------------------
 *
 * heavyweight_locks.c
 *	  Counts the heavyweight locks, and times a sample of their holds and of those of rows.
 *
 * Such a lock is held across round trips to the client, sleeps and the commit's flush, so its hold
 * is the elapsed time.  We leave out only our own work, and any wait for another heavyweight lock,
 * for which that other lock is to blame.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"

#include "port/clock.h"
#include "profile/sites.h"
#include "swap/code.h"

/* Holds of over this many nanoseconds are sampled more often, if they exclude each other. */
#define SHORT_HOLD 10000.0

/*
 * A transaction may lock millions of rows.  The period grows with the square of the number of holds
 * that are being timed, so that there is room for five million.  Later ones are only counted.
 */
#define MAX_HOLDS 4096

typedef struct Hold
{
	Sample sample;
	Identity identity;
	SiteKey key; /* the site's own is lost when the counters are reset */
	uint32 generation;
	SubTransactionId subtransaction;
	double began;
} Hold;

static Hold Holds[MAX_HOLDS];
static int HoldCount;
static int64 SleptFor;

static LockAcquireResult (*OriginalAcquire)(const LOCKTAG *tag, LOCKMODE mode, bool for_session,
											bool gives_up, FURTHER_PARAMETERS);
static bool (*OriginalRelease)(const LOCKTAG *tag, LOCKMODE mode, bool for_session);
static void (*OriginalReleaseAll)(LOCKMETHODID method, bool of_session_too);
static ProcWaitStatus (*OriginalSleep)(FURTHER_PARAMETERS);

/* Read the clock by which these holds are timed. */
double
HeavyweightClock(void)
{
	return (double) (NowNs() - TimePaused() - SleptFor);
}

/* Count a request that has been granted. */
void
CountHeavyweight(SiteKey key, const char *func, LockRequest request)
{
	CallSite *site = Count(key, func);
	double period;
	Hold hold = {.identity = request.identity, .key = key, .generation = MyGeneration};

	if (site == NULL || site->count < site->next_sample)
		return;

	period = UsualPeriod(site, DoLockModesConflict(key.mode, key.mode) ? SHORT_HOLD : INFINITY);
	period = Max(period, (double) HoldCount * HoldCount / MAX_HOLDS);
	hold.sample = ChooseSample(site, period, request.follows);
	hold.subtransaction = GetCurrentSubTransactionId();
	hold.began = isnan(request.began) ? HeavyweightClock() : request.began;
	if (HoldCount < MAX_HOLDS)
		Holds[HoldCount++] = hold;
}

/* Record a hold that has ended, and move the last one into its place. */
static void
EndHold(Hold *hold, double now)
{
	if (hold->generation == MyGeneration)
		RecordSample(hold->sample, &hold->identity, now - hold->began);
	*hold = Holds[--HoldCount];
}

/*
 * Nobody waits for these locks for their own sake.  They are the means of waiting for a row, or for
 * the end of a transaction.
 */
static bool
IsMeansOfWaiting(const LOCKTAG *tag)
{
	return tag->locktag_type == LOCKTAG_TRANSACTION || tag->locktag_type == LOCKTAG_TUPLE ||
		   tag->locktag_type == LOCKTAG_VIRTUALTRANSACTION ||
		   tag->locktag_type == LOCKTAG_SPECULATIVE_TOKEN;
}

/* The original returns LOCKACQUIRE_OK only if we did not have the lock before. */
static LockAcquireResult
CountedAcquire(const LOCKTAG *tag, LOCKMODE mode, bool for_session, bool gives_up,
			   FURTHER_PARAMETERS)
{
	SiteKey key = {__builtin_return_address(0), tag->locktag_type, ACCESS_LOCK, mode, gives_up};
	LockRequest request = {.began = NAN};
	LockAcquireResult result;

	if (IsMeansOfWaiting(tag) || MyProc == NULL)
		return OriginalAcquire(tag, mode, for_session, gives_up, FURTHER_ARGUMENTS);

	request.identity = IdentifyHeavyweightLock(tag);
	request.follows = DoLockModesConflict(mode, mode) && FollowsAnotherClient(&request.identity);
	result = OriginalAcquire(tag, mode, for_session, gives_up, FURTHER_ARGUMENTS);
	if (result == LOCKACQUIRE_OK)
		CountHeavyweight(key, NULL, request);
	return result;
}

/* A lock that was acquired several times is held until its last release. */
static bool
CountedRelease(const LOCKTAG *tag, LOCKMODE mode, bool for_session)
{
	bool released = OriginalRelease(tag, mode, for_session);

	for (int i = HoldCount - 1; i >= 0; i--)
		if (Holds[i].key.access == ACCESS_LOCK && Holds[i].key.mode == mode &&
			memcmp(&Holds[i].identity.object, tag, sizeof(*tag)) == 0)
		{
			if (!HoldsLockInMode(tag, mode))
				EndHold(&Holds[i], HeavyweightClock());
			break;
		}
	return released;
}

/* A transaction has ended.  That frees its rows, and all locks but those of the session. */
static void
CountedReleaseAll(LOCKMETHODID method, bool of_session_too)
{
	double now;

	OriginalReleaseAll(method, of_session_too);
	if (HoldCount == 0)
		return;

	now = HeavyweightClock();
	for (int i = HoldCount - 1; i >= 0; i--)
	{
		const LOCKTAG *tag = &Holds[i].identity.object;

		if (tag->locktag_lockmethodid == method &&
			(Holds[i].key.access == ACCESS_ROW || !HoldsLockInMode(tag, Holds[i].key.mode)))
			EndHold(&Holds[i], now);
	}
}

/* An aborted subtransaction frees its rows.  Its other locks go through LockRelease(). */
static void
EndSubtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	for (int i = HoldCount - 1; i >= 0; i--)
		if (Holds[i].key.access == ACCESS_ROW && Holds[i].subtransaction >= id)
			EndHold(&Holds[i], HeavyweightClock());
}

static ProcWaitStatus
TimedSleep(FURTHER_PARAMETERS)
{
	double began = HeavyweightClock();
	ProcWaitStatus status = OriginalSleep(FURTHER_ARGUMENTS);

	SleptFor += (int64) (HeavyweightClock() - began);
	return status;
}

/* Call this in the postmaster.  Returns the reason for any failure. */
const char *
CountHeavyweightLocks(void)
{
	/* No hold may begin unless its end will be seen, so the acquisitions come last. */
	const Redirection functions[] = {{ProcSleep, TimedSleep, &OriginalSleep},
									 {LockRelease, CountedRelease, &OriginalRelease},
									 {LockReleaseAll, CountedReleaseAll, &OriginalReleaseAll},
									 {LockAcquireExtended, CountedAcquire, &OriginalAcquire}};

	RegisterSubXactCallback(EndSubtransaction, NULL);
	return RedirectAll(functions, lengthof(functions));
}

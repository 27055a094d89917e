/*-------------------------------------------------------------------------
 *
 * waits.c
 *	  Decides whether pgbench's clients waited enough for locks that a change to those can
 *	  matter.
 *
 * A server that waits by a strategy has counted its waits for spinlocks and LWLocks.  Builds
 * have had their wait events sampled, and perhaps their spinning traced.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "options/waiting.h"
#include "report/model/builds.h"
#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/model/results.h"
#include "report/model/waits.h"

/*
 * Waits are negligible below this share of the time and this number per second, both for each CPU
 * that the clients can use.  A strategy can save several times what the waits take, or about a
 * microsecond for each wait, but even that is then well under the margin.
 */
#define NEGLIGIBLE_SHARE 0.001
#define NEGLIGIBLE_RATE 1000

/* For builds: the share of the clients' time in wait events, and of the CPU time in spinning. */
#define NEGLIGIBLE_EVENTS 0.01

/* List the baseline's waits for a kind of lock, with an item for each number of clients. */
List *
ListWaits(const Json *source, LockKind kind)
{
	return ItemsOf(source, kind == LOCK_KIND_LWLOCK ? "lwlock_waits" : "spinlock_waits");
}

/* Is one such item too little to matter?  With "surely", its margin of error is added to it. */
bool
WaitsAreNegligible(const Json *waits, bool surely)
{
	double workers = NumberOf(waits, "workers");
	double cpus = Min(workers, NumberOf(waits, "cpus"));
	double share = NumberOf(waits, "share") + (surely ? fmax(NumberOf(waits, "margin"), 0) : 0);

	return share * workers < NEGLIGIBLE_SHARE * cpus &&
		   NumberOf(waits, "per_second") < NEGLIGIBLE_RATE * cpus;
}

/* Are a source's waits known, and negligible at every number of clients? */
bool
AllWaitsAreNegligible(const Json *source, LockKind kind, bool surely)
{
	List *items = ListWaits(source, kind);

	foreach_ptr (Json, waits, items)
		if (!WaitsAreNegligible(waits, surely))
			return false;
	return items != NIL;
}

/* List, as integers, the kinds of lock that the candidates under pgbench wait for differently. */
List *
ListChangedKinds(const Findings *findings)
{
	List *kinds = NIL;

	foreach_ptr (CaseResult, result, PgbenchResults(findings->results))
	{
		bool lwlock = WaitsForLWLock(result->summary.first.strategy);

		if (result->base != result)
			kinds = list_append_unique_int(kinds, lwlock ? LOCK_KIND_LWLOCK : LOCK_KIND_SPINLOCK);
	}
	return kinds ? kinds : list_make1_int(LOCK_KIND_SPINLOCK);
}

/* Are the waits for all those kinds surely negligible, in every source? */
bool
HardlyWaits(const Findings *findings)
{
	foreach_int (kind, ListChangedKinds(findings))
		foreach_ptr (Json, source, findings->sources)
			if (!AllWaitsAreNegligible(source, kind, true))
				return false;
	return true;
}

/* Does some source show more than negligible waits for a kind of lock? */
bool
WaitsMuchFor(const Findings *findings, LockKind kind)
{
	foreach_ptr (Json, source, findings->sources)
		if (ListWaits(source, kind) != NIL && !AllWaitsAreNegligible(source, kind, false))
			return true;
	return false;
}

/* Find out whether any of the builds that are compared has waited for locks. */
BuildContention
ContentionOfBuilds(const Findings *findings)
{
	List *builds = ListBuilds(findings);
	bool traced = true;

	if (builds == NIL)
		return CONTENTION_POSSIBLE;
	foreach_ptr (Json, build, builds)
	{
		double spin_share = NumberOf(build, "spin_share");
		double samples = 0;

		foreach_ptr (Json, count, ItemsOf(build, "wait_events"))
		{
			samples += NumberOf(count, "samples");
			if (NumberOf(count, "lock_share") >= NEGLIGIBLE_EVENTS)
				return CONTENTION_POSSIBLE;
		}

		/* With too few samples, even more than a negligible share could have been missed. */
		if (!(samples * NEGLIGIBLE_EVENTS >= 1) || spin_share >= NEGLIGIBLE_EVENTS)
			return CONTENTION_POSSIBLE;
		traced &= !isnan(spin_share);
	}
	return traced ? CONTENTION_NONE : CONTENTION_AT_MOST_SPINNING;
}

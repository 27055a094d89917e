/*-------------------------------------------------------------------------
 *
 * budget.c
 *	  Chooses the length of runs, and how many cases fit into a time limit.
 *
 * Many short pairs of runs can detect a smaller difference than a few long ones.  So a
 * run is only as long as it must be to show the same speedup as a long run.  "make
 * bench" checks that.
 *
 * In this file, the argument "candidates" is the most candidates of a batch that will
 * get a verdict.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"

#include "experiment/budget.h"
#include "stats/evidence.h"
#include "options/spelling.h"
#include "port/compat.h"
#include "shared/request.h"

/* With more workers than CPUs, a run and its warm-up take this long per worker on a CPU. */
#define OVERSUBSCRIBED_TIME (12 * NS_PER_MSEC)
#define WARM_UP_TIME (2 * NS_PER_MSEC)

/* A quota stops all workers for the rest of a period, which is usually this long. */
#define QUOTA_PERIOD (100 * NS_PER_MSEC)

/* A run should have the WANTED amounts.  If time is short, the NEEDED ones will do. */
#define ACQUISITIONS_WANTED 500
#define ACQUISITIONS_NEEDED 20
#define TIME_PER_WORKER_WANTED (100 * NS_PER_USEC)
#define TIME_PER_WORKER_NEEDED (25 * NS_PER_USEC)
#define SHORTENING_STEP 0.125

/* A stall or a page fault can be so rare that waiting for it would overrun any time limit. */
#define CYCLES_NEEDED 10
#define LONGEST_FOR_CYCLES NS_PER_SEC

/* The time from the end of one run to the start of the next, with the same worker pool. */
#define GAP NS_PER_MSEC
#define GAP_PER_WORKER (50 * NS_PER_USEC)

/*
 * A run under pgbench lasts at least the first of these times.  It also lasts the
 * second for each client that shares a CPU, up to the third.
 */
#define SHORTEST_LOAD (60 * NS_PER_MSEC)
#define LOAD_PER_CLIENT (40 * NS_PER_MSEC)
#define LONGEST_FOR_CLIENTS NS_PER_SEC

/* A slice takes longer than it measures, as it warms up and lets its last transactions finish. */
#define SLICE_FACTOR 1.3

/*
 * If there is time only for the fewest rounds that can give a verdict, one unlucky run
 * makes it inconclusive.  So those rounds should take at most SHARE_WANTED of the
 * time.  A default time limit is extended if they would take more than SHARE_NEEDED of
 * it.
 */
#define SHARE_WANTED 0.6
#define SHARE_NEEDED 0.8

/* Estimate the time that it takes to launch a worker pool and to end it. */
int64
LaunchTime(int workers)
{
	return (3 + workers) * NS_PER_MSEC;
}

/* Count the workers that share a CPU. */
static int
WorkersPerCpu(int workers, int cpus)
{
	return (workers + cpus - 1) / cpus;
}

/* Return the length of a warm-up.  worker/signals.c says what it is for. */
int64
WarmUpTime(int workers, int cpus)
{
	return WorkersPerCpu(workers, cpus) * WARM_UP_TIME;
}

static double
Between(double wanted, double needed, double shortening)
{
	return wanted - shortening * (wanted - needed);
}

/*
 * Choose the length of a case's runs.  "shortening" goes from 0, for all that a run should have,
 * to 1, for the least that will do.
 */
RunLength
ChooseLength(const Batch *batch, int workers, double shortening)
{
	int per_cpu = WorkersPerCpu(workers, batch->cpus);
	RunLength length = {.duration = batch->duration};

	/* If preparing a run takes long, make the run longer too, so that less time is wasted. */
	if (batch->sliced)
	{
		int64 for_clients = Min(per_cpu * LOAD_PER_CLIENT, LONGEST_FOR_CLIENTS);
		int64 for_preparation = batch->preparation / 2;

		if (length.duration == 0)
			length.duration = Max(SHORTEST_LOAD, Max(for_clients, for_preparation));
		length.total = (int64) (SLICE_FACTOR * (double) length.duration) + batch->preparation;
		return length;
	}

	if (length.duration == 0)
	{
		double acquisitions = Between(ACQUISITIONS_WANTED, ACQUISITIONS_NEEDED, shortening);
		double ns = (double) ShortestRun(workers);

		if (per_cpu > 1)
		{
			length.warm_up = WarmUpTime(workers, batch->cpus);
			ns = (double) Max(per_cpu * OVERSUBSCRIBED_TIME, batch->quota ? QUOTA_PERIOD : 0);
		}
		ns = Max(ns, workers * Between(TIME_PER_WORKER_WANTED, TIME_PER_WORKER_NEEDED, shortening));
		ns = Max(ns, acquisitions * per_cpu * (double) batch->work);
		ns = Max(ns, Min(CYCLES_NEEDED * (double) batch->cycle, LONGEST_FOR_CYCLES));
		length.duration = (int64) (Min(ns, MAX_DURATION) / NS_PER_MSEC + 0.5) * NS_PER_MSEC;
	}

	length.total = length.warm_up + length.duration + GAP + workers * GAP_PER_WORKER;
	return length;
}

/* Return each verdict's share of alpha. */
double
VerdictRisk(const Design *design, int candidates)
{
	int verdicts = 0;

	foreach_ptr (const Batch, batch, design->batches)
		verdicts += (Min(list_length(batch->strategies), candidates) - 1) *
					list_length(CountsOf(design, batch));
	return design->alpha / Max(verdicts, 1);
}

/* Estimate the time of the fewest rounds that can decide. */
static double
LeastTime(const Design *design, int candidates, double shortening)
{
	double full_round = 0;

	foreach_ptr (const Batch, batch, design->batches)
		foreach_int (workers, CountsOf(design, batch))
			full_round += (double) ChooseLength(batch, workers, shortening).total *
						  Min(list_length(batch->strategies), candidates);
	return full_round * FewestRounds(VerdictRisk(design, candidates));
}

double
ChooseShortening(const Design *design, int candidates, double available)
{
	double shortening = 0;

	while (shortening < 1 && LeastTime(design, candidates, shortening) > SHARE_WANTED * available)
		shortening += SHORTENING_STEP;
	return shortening;
}

/*
 * Choose the least informative of the default worker counts, or return 0 if none can
 * be dropped.  Counts above twice the number of CPUs go first.  Next go those below
 * the number of CPUs, chosen so that the rest stay evenly spread.  The count above the
 * number of CPUs goes last.  We always keep one worker, and one worker per CPU.
 */
static int
SpareCount(const List *counts, int cpus)
{
	double narrowest = INFINITY;
	int spare = 0;

	if (list_length(counts) <= 2)
		return 0;
	for (int i = 1; i < list_length(counts) - 1 && list_nth_int(counts, i + 1) <= cpus; i++)
	{
		double gap = (double) list_nth_int(counts, i + 1) / list_nth_int(counts, i - 1);

		if (gap <= narrowest)
		{
			narrowest = gap;
			spare = list_nth_int(counts, i);
		}
	}
	return spare == 0 || llast_int(counts) > 2 * cpus ? llast_int(counts) : spare;
}

static char *
CountsText(const List *counts)
{
	StringInfoData buf;

	initStringInfo(&buf);
	foreach_int (count, counts)
		AppendListItem(&buf, psprintf("%d", count));
	return buf.data;
}

/* Drop default worker counts until the design fits its time limit, and tell the user. */
static void
DropCounts(Design *design, int candidates, double share)
{
	int cpus = ((Batch *) linitial(design->batches))->cpus;
	double all = LeastTime(design, candidates, 1) / share / SHARE_WANTED;
	List *dropped = NIL;
	double available = SHARE_WANTED * share * (double) design->time_limit;

	design->counts = list_copy(design->counts);
	while (LeastTime(design, candidates, 1) > available)
	{
		int spare = SpareCount(design->counts, cpus);

		if (spare == 0)
			break;
		design->counts = list_delete_int(design->counts, spare);
		dropped = lappend_int(dropped, spare);
	}

	list_sort(dropped, list_int_cmp);
	if (dropped)
		ereport(NOTICE,
				errmsg("to keep the time limit, the worker counts are %s, and not also %s", CountsText(design->counts), CountsText(dropped)),
				errhint("Running all of them needs a time limit of at least %.0f s.", ceil(all / NS_PER_SEC)));
}

/*
 * Make the design fit its time limit, or tell the user that it does not.  "share" is
 * the part of the limit that is available for verdicts.  On return, may_overrun is set
 * only if the limit had to be extended.
 */
void
FitIntoLimit(Design *design, int candidates, double share)
{
	double limit = (double) design->time_limit;
	int rounds;
	double needed;

	if (design->default_counts)
		DropCounts(design, candidates, share);
	rounds = FewestRounds(VerdictRisk(design, candidates));
	needed = LeastTime(design, candidates, 1) / share;

	if (design->may_overrun)
		limit = Max(limit, needed / SHARE_NEEDED);
	else if (needed > limit)
		ereport(NOTICE,
				errmsg("the time limit is too short for any verdict: %d rounds are needed, which take about %.3g s",
					   rounds, needed / NS_PER_SEC),
				errhint("Raise the time limit, or use fewer strategies, worker counts or workloads."));

	design->may_overrun = limit > (double) design->time_limit;
	if (design->may_overrun)
		ereport(NOTICE,
				errmsg("this will take about %.0f s, and not the usual %.0f s, because a verdict needs %d rounds",
					   ceil(limit / NS_PER_SEC), (double) design->time_limit / NS_PER_SEC, rounds));
	design->time_limit = (int64) limit;
}

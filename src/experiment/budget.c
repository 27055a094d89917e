/*-------------------------------------------------------------------------
 *
 * budget.c
 *	  How long runs are, and how many cases a time limit pays for.
 *
 * Many short pairs resolve more than a few long ones, so a run is only as long as it
 * must be to give the speedup that long runs give.  "make bench" checks that.
 *
 * Below, "candidates" is how many of each batch's will get a verdict, at most.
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

/* With more workers than CPUs, these are for each worker that shares a CPU. */
#define CROWDED_TIME (12 * NS_PER_MSEC)
#define WARM_UP_TIME (2 * NS_PER_MSEC)

/* A quota stops all workers for the rest of a period, which is usually this long. */
#define QUOTA_PERIOD (100 * NS_PER_MSEC)

/* What a run should have, and what will do if time is short. */
#define ACQUISITIONS_WANTED 500
#define ACQUISITIONS_NEEDED 20
#define TIME_PER_WORKER_WANTED (100 * NS_PER_USEC)
#define TIME_PER_WORKER_NEEDED (25 * NS_PER_USEC)
#define SHORTENING_STEP 0.125

/* A stall or a page fault can be so rare that waiting for it would overrun any time limit. */
#define CYCLES_NEEDED 10
#define LONGEST_FOR_CYCLES NS_PER_SEC

/* From the end of one run to the start of the next, with the same pool. */
#define GAP NS_PER_MSEC
#define GAP_PER_WORKER (50 * NS_PER_USEC)

/* A run under pgbench is at least so long, and within a bound, so long for each client of a CPU. */
#define SHORTEST_LOAD (60 * NS_PER_MSEC)
#define LOAD_PER_TURN (40 * NS_PER_MSEC)
#define LONGEST_FOR_TURNS NS_PER_SEC

/* A slice has a lead-in, and its last passes run to their end. */
#define SLICE_FACTOR 1.3

/*
 * With just the fewest rounds that can decide, one unlucky run costs a verdict.  So
 * they should take no more than this part of the time, and must not take more than
 * the second part of a limit that is only a default.
 */
#define SHARE_WANTED 0.6
#define SHARE_NEEDED 0.8

/* Guess what launching a pool and ending it take. */
int64
LaunchTime(int workers)
{
	return (3 + workers) * NS_PER_MSEC;
}

/* Count the workers that share a CPU. */
static int
Turns(int workers, int cpus)
{
	return (workers + cpus - 1) / cpus;
}

/* Return the length of a warm-up.  worker/signals.c says what it is for. */
int64
WarmUpTime(int workers, int cpus)
{
	return Turns(workers, cpus) * WARM_UP_TIME;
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
	int turns = Turns(workers, batch->cpus);
	RunLength length = {.duration = batch->duration};

	/* Where a start is dear, longer runs make better use of it. */
	if (batch->sliced)
	{
		int64 preparation = batch->preparation + (turns > 1 ? batch->crowding : 0);

		if (length.duration == 0)
			length.duration = Max(Min(turns * LOAD_PER_TURN, LONGEST_FOR_TURNS),
								  Max(SHORTEST_LOAD, preparation / 2));
		length.total = (int64) (SLICE_FACTOR * (double) length.duration) + preparation;
		return length;
	}

	if (length.duration == 0)
	{
		double acquisitions = Between(ACQUISITIONS_WANTED, ACQUISITIONS_NEEDED, shortening);
		double ns = (double) ShortestRun(workers);

		if (turns > 1)
		{
			length.warm_up = WarmUpTime(workers, batch->cpus);
			ns = (double) Max(turns * CROWDED_TIME, batch->quota ? QUOTA_PERIOD : 0);
		}
		ns = Max(ns, workers * Between(TIME_PER_WORKER_WANTED, TIME_PER_WORKER_NEEDED, shortening));
		ns = Max(ns, acquisitions * turns * (double) batch->work);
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
	double lap = 0;

	foreach_ptr (const Batch, batch, design->batches)
		foreach_int (workers, CountsOf(design, batch))
			lap += (double) ChooseLength(batch, workers, shortening).total *
				   Min(list_length(batch->strategies), candidates);
	return lap * FewestRounds(VerdictRisk(design, candidates));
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
 * Pick the default count that tells the least; 0 if none can be spared.  Those past twice the
 * CPUs go first, then those below the CPUs, so that the rest stay evenly spread, and last the one
 * past the CPUs.  One worker, and a worker on each CPU, always stay.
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

static void
DropCounts(Design *design, int candidates, double share)
{
	int cpus = ((Batch *) linitial(design->batches))->cpus;
	double all = LeastTime(design, candidates, 1) / share / SHARE_WANTED;
	List *dropped = NIL;
	int spare;

	design->counts = list_copy(design->counts);
	while (LeastTime(design, candidates, 1) > SHARE_WANTED * share * (double) design->time_limit &&
		   (spare = SpareCount(design->counts, cpus)) != 0)
	{
		design->counts = list_delete_int(design->counts, spare);
		dropped = lappend_int(dropped, spare);
	}

	list_sort(dropped, list_int_cmp);
	if (dropped)
		ereport(NOTICE,
				errmsg("to keep the time limit, the worker counts are %s, and not also %s", CountsText(design->counts), CountsText(dropped)),
				errhint("All of them take a time limit of at least %.0f s.", ceil(all / NS_PER_SEC)));
}

/*
 * Make the design fit its time limit, of which the verdicts get this share, or say
 * that it does not.  Afterwards, may_overrun is set only if the limit had to give way.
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

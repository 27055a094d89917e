/*-------------------------------------------------------------------------
 *
 * design.c
 *	  What an experiment is to compare, and how long it may take.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "experiment/defaults.h"
#include "experiment/design.h"
#include "facts/cgroup.h"
#include "leader/pool.h"
#include "leader/memory.h"
#include "options/grid.h"
#include "options/strategy.h"
#include "options/waiting.h"
#include "port/cpus.h"
#include "shared/texts.h"

Design
NewDesign(Goal goal, List *counts, int seed)
{
	return (Design){.goal = goal,
					.counts = counts,
					.default_counts = counts == NIL,
					.seed = seed,
					.margin = DEFAULT_MARGIN,
					.alpha = DEFAULT_ALPHA};
}

/* Are all of these LWLocks, and some of them not the server's own? */
static bool
VaryLWLock(const List *strategies)
{
	bool varied = false;

	foreach_ptr (const char, strategy, strategies)
	{
		if (!WaitsForLWLock(strategy))
			return false;
		varied |= strcmp(strategy, "lwlock") != 0;
	}
	return varied;
}

/* List a search's candidates: the server's own lock, and each strategy once. */
List *
CandidatesToTune(const List *strategies)
{
	char *baseline = VaryLWLock(strategies) ? pstrdup("lwlock") : ServerStrategy();
	List *candidates = list_make1(baseline);

	foreach_ptr (const char, strategy, strategies)
		candidates = AppendNewText(candidates, strategy);

	if (list_length(candidates) == 1 || list_length(candidates) > 1 + MAX_GRID)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are %d candidates besides \"%s\"", list_length(candidates) - 1, baseline),
				errhint("Give 1 to %d, or leave the strategies out for the standard search.", MAX_GRID));
	return candidates;
}

/* Lower a batch's CPUs to the quota, since a container may see more than it can use. */
void
FollowQuota(Batch *batch, const char *root)
{
	double quota = floor(CpuQuota(root));

	batch->quota = quota < batch->cpus;
	if (batch->quota)
		batch->cpus = Max((int) quota, 1);
}

/*
 * List the microbenchmark's default strategies.  If the design begins with a batch
 * under pgbench, its strategies are added for comparison.  If those are all LWLock
 * strategies, they are the only ones.
 */
static List *
DefaultStrategiesIn(const Design *design)
{
	const Batch *first = design->batches ? linitial(design->batches) : NULL;
	List *under_pgbench = first && first->sliced ? first->strategies : NIL;
	List *strategies = VaryLWLock(under_pgbench) ? NIL : DefaultStrategies();

	foreach_ptr (const char, strategy, under_pgbench)
		strategies = AppendNewText(strategies, strategy);
	return strategies;
}

/*
 * Add a batch for the microbenchmark.  Strategies are in canonical spelling, or NIL for the default
 * ones.
 */
void
AddBatch(Design *design, List *strategies, const char *workload, int64 duration)
{
	Batch *batch = palloc0(sizeof(Batch));

	if (design->goal == GOAL_TUNE)
		strategies = CandidatesToTune(strategies ? strategies : DefaultCandidates());
	batch->strategies = strategies ? strategies : DefaultStrategiesIn(design);
	batch->duration = duration;
	batch->cpus = MAX_CPUS;

	foreach_ptr (const char, strategy, batch->strategies)
	{
		Request request = {.workers = MAX_WORKERS};
		const Workload *effective = &request.workload;
		int64 work;

		CHECK_FOR_INTERRUPTS();
		batch->workload = ParseRequest(strategy, workload, &request).workload;
		work = LongestWork(&request);
		batch->cpus = Min(batch->cpus, CountUsableCpus(&effective->cpus, MAX_WORKERS));
		batch->work = Max(batch->work, work);
		batch->cycle = Max(batch->cycle, effective->stall + work * Max(effective->stall_every,
																	   effective->fault_every));
	}
	FollowQuota(batch, "");

	foreach_ptr (const Batch, other, design->batches)
		if (design->goal == GOAL_TUNE && strcmp(other->workload, batch->workload) == 0)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("workload \"%s\" is given twice", batch->workload),
					errhint("For more runs, raise the time limit."));
	design->batches = lappend(design->batches, batch);
}

/*
 * Add a batch under pgbench, whose runs are made by the command.  That restarts the
 * server for each round, so that the effects of memory layout are independent between
 * rounds.
 */
void
AddSlicedBatch(Design *design, List *strategies, const char *workload, int64 duration,
			   int64 preparation)
{
	Batch *batch = palloc(sizeof(Batch));

	*batch =
		(Batch){strategies,		pstrdup(workload),		   duration, .cpus = CountAllowedCpus(),
				.sliced = true, .preparation = preparation};
	FollowQuota(batch, "");
	design->batches = lappend(design->batches, batch);
}

/* List a batch's worker counts.  By default pgbench skips one client, which would never wait. */
List *
CountsOf(const Design *design, const Batch *batch)
{
	if (batch->sliced && design->default_counts && list_length(design->counts) > 1)
		return list_copy_tail(design->counts, 1);
	return design->counts;
}

/* Check that the worker counts are distinct, and all possible. */
static void
CheckWorkerCounts(const List *counts, int most)
{
	int slots = EstimateFreeSlots();
	List *seen = NIL;

	foreach_int (count, counts)
	{
		if (list_member_int(seen, count))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("worker count %d is given twice", count),
					errhint("For more runs, raise rounds."));
		seen = lappend_int(seen, count);
	}

	if (most > slots)
		ReportTooFewSlots(most, slots);
}

/* Check that a batch's largest run fits into memory, before any smaller one is made. */
static void
CheckBatchMemory(const Batch *batch, int workers)
{
	RunLayout room = {0};

	foreach_ptr (const char, strategy, batch->strategies)
	{
		Request request = {.workers = workers};

		CHECK_FOR_INTERRUPTS();
		(void) ParseRequest(strategy, batch->workload, &request);
		room = LayOutRun(&request, room);
	}
	CheckMemory("", room);
}

/* Fill in the default worker counts, and raise an error unless every run is possible. */
void
CompleteDesign(Design *design)
{
	int64 runs = 0;
	int most = 0;

	if (design->default_counts)
		design->counts = DefaultWorkerCounts(((Batch *) linitial(design->batches))->cpus,
											 EstimateFreeSlots(), design->few_counts);
	foreach_int (count, design->counts)
		most = Max(most, count);
	CheckWorkerCounts(design->counts, most);

	foreach_ptr (const Batch, batch, design->batches)
	{
		runs += (int64) list_length(batch->strategies) * list_length(design->counts) *
				Max(design->rounds, 1);
		if (!batch->sliced)
			CheckBatchMemory(batch, most);
	}

	if (runs > MAX_RUNS)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the number of runs is out of range: %lld", (long long) runs),
				errhint("Valid values: 1 to %d.", MAX_RUNS));
}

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
#include "leader/crew.h"
#include "leader/memory.h"
#include "options/grid.h"
#include "options/strategy.h"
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

/* A search compares each candidate once, and with the server's own lock. */
List *
CandidatesToTune(const List *strategies)
{
	List *candidates = list_make1(ServerStrategy());
	ListCell *cell;

	foreach (cell, strategies)
		candidates = AppendNewText(candidates, lfirst(cell));

	if (list_length(candidates) == 1 || list_length(candidates) > 1 + MAX_GRID)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are %d candidates besides \"%s\"", list_length(candidates) - 1, ServerStrategy()),
				errhint("Give 1 to %d, or leave the strategies out for the standard search.", MAX_GRID));
	return candidates;
}

/* A container may see all of its host's CPUs, and have the time of only a few. */
void
FollowQuota(Batch *batch, const char *root)
{
	double quota = floor(CpuQuota(root));

	batch->quota = quota < batch->cpus;
	if (batch->quota)
		batch->cpus = Max((int) quota, 1);
}

/* The hammer also runs whatever a server is given, so that the two can be set side by side. */
static List *
DefaultStrategiesIn(const Design *design)
{
	List *strategies = DefaultStrategies();

	foreach_ptr (const Batch, batch, design->batches)
		foreach_ptr (const char, strategy, batch->sliced ? batch->strategies : NIL)
			strategies = AppendNewText(strategies, strategy);
	return strategies;
}

/* Strategies are in canonical spelling, or NIL for the default ones. */
void
AddBatch(Design *design, List *strategies, const char *workload, int64 duration)
{
	Batch *batch = palloc0(sizeof(Batch));
	ListCell *cell;

	if (design->goal == GOAL_TUNE)
		strategies = CandidatesToTune(strategies ? strategies : DefaultCandidates());
	batch->strategies = strategies ? strategies : DefaultStrategiesIn(design);
	batch->duration = duration;
	batch->cpus = MAX_CPUS;

	foreach (cell, batch->strategies)
	{
		Request request = {.workers = MAX_WORKERS};
		const Workload *effective = &request.workload;
		int64 work;

		CHECK_FOR_INTERRUPTS();
		batch->workload = ParseRequest(lfirst(cell), workload, &request).workload;
		work = LongestWork(&request);
		batch->cpus = Min(batch->cpus, CountUsableCpus(&effective->cpus, MAX_WORKERS));
		batch->work = Max(batch->work, work);
		batch->cycle = Max(batch->cycle, effective->stall + work * Max(effective->stall_every,
																	   effective->fault_every));
	}
	FollowQuota(batch, "");

	foreach (cell, design->batches)
		if (design->goal == GOAL_TUNE &&
			strcmp(((Batch *) lfirst(cell))->workload, batch->workload) == 0)
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("workload \"%s\" is given twice", batch->workload),
					errhint("For more runs, raise the time limit."));
	design->batches = lappend(design->batches, batch);
}

/*
 * A batch whose runs are slices of a real server's load, which the client measures.  It sees
 * to it that no two pairs of a verdict share a start of the server, and with that its luck.
 */
void
AddSlicedBatch(Design *design, List *strategies, const char *workload, int64 duration,
			   int64 preparation, int64 crowding)
{
	Batch *batch = palloc(sizeof(Batch));

	*batch = (Batch){strategies,
					 pstrdup(workload),
					 duration,
					 .cpus = CountAllowedCpus(),
					 .sliced = true,
					 .preparation = preparation,
					 .crowding = crowding};
	FollowQuota(batch, "");
	design->batches = lappend(design->batches, batch);
}

/* The default counts begin with 1, but a lone client has nobody to wait for. */
List *
CountsOf(const Design *design, const Batch *batch)
{
	if (batch->sliced && design->default_counts && list_length(design->counts) > 1)
		return list_copy_tail(design->counts, 1);
	return design->counts;
}

/* Counts that the user chose must be distinct, and all be possible. */
static void
CheckWorkerCounts(const List *counts, int most)
{
	int slots = EstimateFreeSlots();
	List *seen = NIL;
	ListCell *cell;

	foreach (cell, counts)
	{
		if (list_member_int(seen, lfirst_int(cell)))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("worker count %d is given twice", lfirst_int(cell)),
					errhint("For more runs, raise rounds."));
		seen = lappend_int(seen, lfirst_int(cell));
	}

	if (most > slots)
		ReportTooFewSlots(most, slots);
}

/* Better now than after an hour of smaller runs. */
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
	ListCell *cell;

	if (design->default_counts)
		design->counts = DefaultWorkerCounts(((Batch *) linitial(design->batches))->cpus,
											 EstimateFreeSlots(), design->few_counts);
	foreach (cell, design->counts)
		most = Max(most, lfirst_int(cell));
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

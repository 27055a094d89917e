/*-------------------------------------------------------------------------
 *
 * summary.c
 *	  Sorts trials into cells, and judges each against its baseline.
 *
 * The microbenchmark's runs are judged by their median, and those of pgbench by their totals.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/float.h"
#include "utils/memutils.h"

#include "shared/median.h"
#include "stats/evidence.h"
#include "stats/summary.h"

/* With one worker and no think time, a difference under so many nanoseconds is the pipeline's. */
#define FEW_CYCLES 4

/* Longest waits vary much from run to run, so they have a wide margin. */
#define WAIT_MARGIN 0.1

static bool
IsPaired(const Trial *run)
{
	return run->partner && !isnan(run->kind == TRIAL_MICROBENCHMARK ?
									  run->cost + run->partner->cost :
									  TimeInPasses(run) + TimeInPasses(run->partner));
}

static bool
HasPairs(const Summary *cell)
{
	foreach_ptr (Trial, run, cell->runs)
		if (IsPaired(run))
			return true;
	return false;
}

static RunTotal
TotalOfTrial(const Trial *run)
{
	return (RunTotal){fmax(TimeInPasses(run) / run->cost, 0), TimeInPasses(run)};
}

static void
JudgeLoad(Summary *cell, double margin)
{
	Totals totals = {0};

	foreach_ptr (Trial, run, cell->runs)
		if (IsPaired(run))
			AddToTotals(&totals, TotalOfTrial(run->partner), TotalOfTrial(run));
	cell->test = JudgeTotals(&totals, margin, cell->risk, FewestRounds(cell->risk));
	cell->pairs_lacking = TotalPairsLacking(&totals, margin, cell->risk);
}

static void
JudgeMicrobenchmark(Summary *cell, double margin)
{
	double *ratios = palloc(list_length(cell->runs) * sizeof(double));
	double *steps = palloc(list_length(cell->runs) * sizeof(double));
	Evidence evidence = {0};
	int pairs = 0;
	int known = 0;
	double step;

	foreach_ptr (Trial, run, cell->runs)
		if (IsPaired(run))
		{
			ratios[pairs++] = float8_div(run->partner->cost, run->cost);
			steps[known] = ResolutionStep(run->acquisitions, run->partner->acquisitions);
			known += !isnan(steps[known]);
		}
	step = known > 0 ? Median(steps, known) : 0;

	for (int i = 0; i < pairs; i++)
		AddRatio(&evidence, ratios[i], step, margin);
	cell->test = AllowForResolution(SignTest(ratios, pairs, margin, cell->risk), step, margin);
	cell->pairs_lacking = PairsLacking(&evidence, cell->risk);
}

/* Does the sign test show that the cell's longest waits are longer than the baseline's? */
static bool
WaitsLonger(const Summary *cell)
{
	double *ratios = palloc(list_length(cell->runs) * sizeof(double));
	int pairs = 0;

	foreach_ptr (Trial, run, cell->runs)
		if (IsPaired(run) && run->wait_max > 0 && run->partner->wait_max > 0)
			ratios[pairs++] = float8_div(run->partner->wait_max, run->wait_max);
	return pairs > 0 && SignTest(ratios, pairs, WAIT_MARGIN, cell->risk).verdict == VERDICT_SLOWER;
}

/* Give the cells of one workload on one machine the obstacle that any of their runs has met. */
static void
ShareObstacle(const List *cells)
{
	const char *obstacle = NULL;

	foreach_ptr (Summary, cell, cells)
		foreach_ptr (Trial, run, cell->runs)
			obstacle = obstacle ? obstacle : run->obstacle;
	foreach_ptr (Summary, cell, cells)
		cell->obstacle = obstacle;
}

/*
 * Describe and judge cells whose verdicts share alpha.  What that allocates is soon freed.  A
 * finalist has to pass all of its checks, so more of them only lower the risk, and each has the
 * whole of alpha.
 */
static void
JudgeCells(const List *cells, const List *kinds, double margin, double alpha)
{
	MemoryContext cell_context =
		AllocSetContextCreate(CurrentMemoryContext, "spinstress cell", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(cell_context);
	int verdicts = 0;

	foreach_ptr (Summary, cell, cells)
		verdicts += HasPairs(cell) && !cell->first.is_check;
	foreach_ptr (Summary, cell, cells)
	{
		DescribeRuns(cell, kinds);
		cell->risk = alpha / (cell->first.is_check ? 1 : Max(verdicts, 1));
		if (HasPairs(cell) && cell->obstacle == NULL)
			(cell->first.kind == TRIAL_MICROBENCHMARK ? JudgeMicrobenchmark : JudgeLoad)(cell,
																						 margin);
		cell->waits_longer = cell->test.verdict == VERDICT_FASTER && WaitsLonger(cell);
		MemoryContextReset(cell_context);
	}
	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(cell_context);
}

/* Mark one candidate's differences of a few cycles, unless the same verdict survives some think
 * time. */
static void
MarkPipeline(const List *cells)
{
	bool survives[VERDICT_KINDS] = {0};

	foreach_ptr (Summary, cell, cells)
		survives[cell->test.verdict] |= cell->first.workers == 1 && cell->first.thinks;
	foreach_ptr (Summary, cell, cells)
		cell->pipeline =
			cell->first.workers == 1 && !survives[cell->test.verdict] &&
			(cell->test.verdict == VERDICT_FASTER || cell->test.verdict == VERDICT_SLOWER) &&
			cell->median * fabs(cell->test.speedup - 1) < FEW_CYCLES;
}

/*
 * Return a Summary for each cell, by case and then by candidate.  The baseline has this label, or
 * for NULL is candidate 1.  All verdicts share alpha, or with "by_machine" those of each machine.
 */
List *
Summarise(Trials trials, const char *baseline_label, double margin, double alpha, bool by_machine)
{
	int keys = KEYS_OF_CASE | KEY_CANDIDATE | KEY_LABEL | KEY_STRATEGY | KEY_MACHINE;
	List *cells = NIL;

	foreach_ptr (List, runs, GroupTrials(PairTrials(trials.runs, baseline_label), keys))
	{
		const Trial *first = linitial(runs);
		Summary *cell = palloc(sizeof(Summary));

		*cell = (Summary){*first, runs, .test = NO_JUDGEMENT};
		foreach_ptr (Trial, run, runs)
			cell->is_baseline |= run->baseline && run->baseline->candidate == run->candidate;
		cells = lappend(cells, cell);
	}

	foreach_ptr (List, alike, GroupTrials(cells, KEY_HOST | KEY_WORKLOAD))
		ShareObstacle(alike);
	foreach_ptr (List, alike, GroupTrials(cells, by_machine ? KEY_HOST : 0))
		JudgeCells(alike, trials.kinds, margin, alpha);
	foreach_ptr (List, alike,
				 GroupTrials(cells, KEY_HOST | KEY_BASELINE | KEY_LABEL | KEY_STRATEGY))
		MarkPipeline(alike);
	return cells;
}

/*-------------------------------------------------------------------------
 *
 * costs.c
 *	  Finds what a candidate pays for its throughput.
 *
 * A verdict is on the sum of all workers' acquisitions.  It says nothing of how those were
 * shared out, of how long anybody waited, or of the CPU time that was spent.  The worst case
 * of each kind of cost is looked for separately, so that a mild cost of one kind cannot hide
 * another kind.
 *
 * A cost is "material" if it is large, and the pairs show it.  Where only totals are known, as
 * for readers and writers, it must be large.  A material cost makes a gain a trade-off.  A
 * winner's smaller costs in fairness and waits are listed too, but change no conclusion.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/costs.h"
#include "report/model/findings.h"
#include "report/model/verdicts.h"
#include "stats/tolerance.h"

/* Fairness is printed with two decimals, and a cost must show in those. */
#define FAIRNESS_STEP 0.01

/*
 * Readers or writers lose if they keep less than this share of their throughput.  Their figures are
 * totals with no interval, so they have to differ clearly.
 */
#define MODE_KEEPS 0.9

/* CPU time for each operation is a cost from this multiple of the baseline's on. */
#define MORE_CPU 1.1

static bool
HasBaseline(const CaseResult *result)
{
	return result->test.verdict != VERDICT_NONE && result->base != NULL;
}

static bool
WaitsTooLong(const Summary *own, const Summary *base)
{
	return WaitsClearlyLonger(own->longest_wait, base->longest_wait_q3);
}

/* Where a longest wait is not known, the clients' latency stands in for it. */
static bool
AnswersTooLate(const CaseResult *result)
{
	const CaseResult *base = result->base;
	bool waits_known = !isnan(result->summary.longest_wait) && !isnan(base->summary.longest_wait);

	return !waits_known && WaitsClearlyLonger(result->latency_p99, base->latency_p99);
}

/* Is the median run clearly worse for some worker than even the baseline's worse runs are? */
bool
Starves(const CaseResult *result)
{
	if (!HasBaseline(result))
		return false;
	return IsClearlyLessFair(result->summary.fairness, result->base->summary.fairness_q1) ||
		   WaitsTooLong(&result->summary, &result->base->summary) || AnswersTooLate(result);
}

/* Do the readers, or the writers, lose throughput although the verdict shows no loss? */
bool
ModeLoses(const CaseResult *result, AccessMode mode)
{
	return result->test.verdict != VERDICT_SLOWER && result->modes[mode].speedup < MODE_KEEPS;
}

/* Keep a cost if it is the worst of its kind so far.  A material one is worse than any other. */
static void
NoteCost(Costs *costs, CostKind kind, WorstCost cost)
{
	WorstCost *worst = &costs->worst[kind];

	if (worst->where == NULL || cost.material > worst->material ||
		(cost.material == worst->material && cost.size > worst->size))
		*worst = cost;
}

/* Make a cost whose size is the difference between the two figures. */
static WorstCost
CostOf(const Summary *where, double figure, double baseline, bool material)
{
	return (WorstCost){where, figure, baseline, fabs(figure - baseline), material};
}

static bool
IsLessFair(const Summary *own, const Summary *base)
{
	/* The scheduler favours some clients in any short run, which a long one evens out. */
	if (own->first.kind != TRIAL_MICROBENCHMARK)
		return IsClearlyLessFair(own->fairness, base->fairness);
	return own->fairness < base->fairness - FAIRNESS_STEP / 2 &&
		   rint(own->fairness / FAIRNESS_STEP) != rint(base->fairness / FAIRNESS_STEP);
}

static void
NoteFairness(Costs *costs, const Summary *own, bool is_winner)
{
	const Summary *base = own->base;
	bool material =
		own->fairness_verdict == VERDICT_SLOWER && IsClearlyLessFair(own->fairness, base->fairness);

	if (material || (is_winner && IsLessFair(own, base)))
		NoteCost(costs, COST_FAIRNESS, CostOf(own, own->fairness, base->fairness, material));
}

static void
NoteLongestWait(Costs *costs, const Summary *own, bool is_winner)
{
	const Summary *base = own->base;
	bool shown = own->wait_verdict == VERDICT_SLOWER && own->longest_wait > base->longest_wait;
	bool material = shown && WaitsClearlyLonger(own->longest_wait, base->longest_wait);

	if (material || (is_winner && (shown || WaitsTooLong(own, base))))
		NoteCost(costs, COST_LONGEST_WAIT,
				 CostOf(own, own->longest_wait, base->longest_wait, material));
}

/* Note the CPU time of "own", if it is materially more than that of "other". */
static void
NoteCpuTime(Costs *costs, const Summary *own, const Summary *other)
{
	double ratio = own->cpu_per_op / other->cpu_per_op;

	if (ratio >= MORE_CPU && isfinite(ratio) && other->cpu_per_op > 0)
		NoteCost(costs, COST_CPU,
				 (WorstCost){own, own->cpu_per_op, other->cpu_per_op, ratio, true});
}

/*
 * Note the costs that trials alone can show.  A candidate that is faster somewhere has them counted
 * in every case.  Any other has its material costs counted wherever it is not slower anyway.
 */
static void
NoteCostsInTrials(Costs *costs, const Summary *own, bool is_winner)
{
	bool slower = own->test.verdict == VERDICT_SLOWER;

	if (own->first.workers > 1 && (is_winner || !slower))
	{
		NoteFairness(costs, own, is_winner);
		NoteLongestWait(costs, own, is_winner);
	}

	/* Where it is slower, more CPU time for each operation is just the same loss again. */
	if (own->cpu_verdict == VERDICT_SLOWER && !slower && !own->negligible)
		NoteCpuTime(costs, own, own->base);
}

static void
NoteModeCosts(Costs *costs, const CaseResult *result, AccessMode mode)
{
	const ModeFigures *own = &result->modes[mode];
	const ModeFigures *base = &result->base->modes[mode];

	if (ModeLoses(result, mode))
		NoteCost(
			costs, mode == MODE_READ ? COST_READ_RATE : COST_WRITE_RATE,
			(WorstCost){&result->summary, own->ops_per_s, base->ops_per_s, -own->speedup, true});

	/* Each of these is a single wait, so the difference may be chance. */
	if (WaitsClearlyLonger(own->wait_max, base->wait_max))
		NoteCost(costs, mode == MODE_READ ? COST_READ_WAIT : COST_WRITE_WAIT,
				 CostOf(&result->summary, own->wait_max, base->wait_max, false));
}

/* Find a candidate's costs in some of its results, from their trials and from the record. */
Costs
FindCosts(const Candidate *candidate, const List *results)
{
	bool is_winner = candidate->standings.best != NULL;
	Costs costs = {0};

	foreach_ptr (CaseResult, result, results)
	{
		CHECK_FOR_INTERRUPTS();
		if (!HasBaseline(result))
			continue;
		NoteCostsInTrials(&costs, &result->summary, is_winner);
		if (result->test.verdict != VERDICT_SLOWER)
		{
			NoteModeCosts(&costs, result, MODE_WRITE);
			NoteModeCosts(&costs, result, MODE_READ);
		}
		if (is_winner && result->workers > 1 && AnswersTooLate(result))
			NoteCost(
				&costs, COST_LATENCY,
				CostOf(&result->summary, result->latency_p99, result->base->latency_p99, true));
	}
	return costs;
}

/* Find the costs of one candidate in its summaries, where there is no record. */
Costs
FindCostsInSummaries(const List *summaries)
{
	bool is_winner = false;
	Costs costs = {0};

	foreach_ptr (Summary, summary, summaries)
		is_winner |= WinnerOf(summary) == summary;
	foreach_ptr (Summary, summary, summaries)
		if (summary->test.verdict != VERDICT_NONE && summary->base)
			NoteCostsInTrials(&costs, summary, is_winner);
	return costs;
}

/* Find the CPU time that the baseline pays where it beats a candidate. */
Costs
FindBaselinesCosts(const List *summaries)
{
	Costs costs = {0};

	foreach_ptr (Summary, summary, summaries)
		if (summary->base && WinnerOf(summary) == summary->base &&
			summary->cpu_verdict == VERDICT_FASTER)
			NoteCpuTime(&costs, summary->base, summary);
	return costs;
}

bool
HasMaterialCost(const Costs *costs)
{
	for (CostKind kind = 0; kind < COST_KINDS; kind++)
		if (costs->worst[kind].material)
			return true;
	return false;
}

/*-------------------------------------------------------------------------
 *
 * costs.c
 *	  Finds what a candidate pays for its throughput.
 *
 * A verdict is on the sum of all workers' acquisitions.  It says nothing of how those were
 * shared out, or of how long anybody waited.  The worst case of each kind of cost is looked
 * for separately, so that a mild cost of one kind cannot hide another kind.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/costs.h"
#include "report/model/findings.h"
#include "stats/tolerance.h"

/* Fairness is printed with two decimals, and a cost must show in those. */
#define FAIRNESS_STEP 0.01

/*
 * Readers or writers lose if they keep less than this share of their throughput.  Their figures are
 * totals with no interval, so they have to differ clearly.
 */
#define MODE_KEEPS 0.9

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

/* Keep a cost if it is the worst of its kind so far. */
static void
NoteCost(Costs *costs, CostKind kind, WorstCost cost)
{
	WorstCost *worst = &costs->worst[kind];

	if (worst->where == NULL || cost.size > worst->size)
		*worst = cost;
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
NoteWinnersCosts(Costs *costs, const CaseResult *result)
{
	const Summary *own = &result->summary;
	const Summary *base = &result->base->summary;

	if (IsLessFair(own, base))
		NoteCost(costs, COST_FAIRNESS,
				 (WorstCost){own, own->fairness, base->fairness, base->fairness - own->fairness});

	/* Longest waits vary much from run to run, so a small difference takes a paired test. */
	if (own->longest_wait > base->longest_wait && (own->waits_longer || WaitsTooLong(own, base)))
		NoteCost(costs, COST_LONGEST_WAIT,
				 (WorstCost){own, own->longest_wait, base->longest_wait,
							 own->longest_wait - base->longest_wait});
	if (AnswersTooLate(result))
		NoteCost(costs, COST_LATENCY,
				 (WorstCost){own, result->latency_p99, result->base->latency_p99,
							 result->latency_p99 - result->base->latency_p99});
}

static void
NoteModeCosts(Costs *costs, const CaseResult *result, AccessMode mode)
{
	const ModeFigures *own = &result->modes[mode];
	const ModeFigures *base = &result->base->modes[mode];

	if (ModeLoses(result, mode))
		NoteCost(costs, mode == MODE_READ ? COST_READ_RATE : COST_WRITE_RATE,
				 (WorstCost){&result->summary, own->ops_per_s, base->ops_per_s, -own->speedup});
	if (WaitsClearlyLonger(own->wait_max, base->wait_max))
		NoteCost(costs, mode == MODE_READ ? COST_READ_WAIT : COST_WRITE_WAIT,
				 (WorstCost){&result->summary, own->wait_max, base->wait_max,
							 own->wait_max - base->wait_max});
}

/*
 * Find a candidate's costs in some of its results.  Those of a winner count in every case.  Those
 * of readers or writers count wherever the verdict does not already show a loss.
 */
Costs
FindCosts(const Candidate *candidate, const List *results)
{
	Costs costs = {0};

	foreach_ptr (CaseResult, result, results)
	{
		CHECK_FOR_INTERRUPTS();
		if (!HasBaseline(result))
			continue;
		if (result->test.verdict != VERDICT_SLOWER)
		{
			NoteModeCosts(&costs, result, MODE_WRITE);
			NoteModeCosts(&costs, result, MODE_READ);
		}
		if (candidate->standings.best && result->workers > 1)
			NoteWinnersCosts(&costs, result);
	}
	return costs;
}

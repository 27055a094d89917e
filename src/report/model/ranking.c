/*-------------------------------------------------------------------------
 *
 * ranking.c
 *	  Puts the candidates in order, and after a search recommends one.
 *
 * A finalist is recommended only for what its runs show: a gain somewhere, and in every case
 * an interval that rules out more than a small loss.  An inconclusive verdict rules out only
 * what its interval does.  A finalist that was measured under pgbench must also pass the
 * checks.
 *
 * More CPU time is no objection to a finalist, though the headline tells of it.  To spin is to
 * spend CPU time on throughput, and only the user knows whether there are CPUs to spare.
 * Where there are none, the cases with more workers than CPUs show the loss.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/checks.h"
#include "report/model/costs.h"
#include "report/model/findings.h"
#include "report/model/ranking.h"
#include "report/model/record.h"
#include "shared/median.h"
#include "stats/tolerance.h"

/* Return how much slower than the baseline a finalist may be in a case. */
double
ToleratedLoss(const CaseResult *result)
{
	return result->summary.first.is_check ? TOLERATED_IN_CHECK : TOLERATED_LOSS;
}

/* Return what rules a finalist out in one case. */
static ObjectionKind
ObjectionIn(const CaseResult *result)
{
	const Preset *preset = PresetOf(result->summary.first.strategy);

	if (preset && preset->lock->is_control)
		return OBJECTION_NOT_A_LOCK;
	if (result->test.high < 1 - ToleratedLoss(result))
		return OBJECTION_SLOWER;
	if (ModeLoses(result, MODE_WRITE))
		return OBJECTION_WRITERS_LOSE;
	if (ModeLoses(result, MODE_READ))
		return OBJECTION_READERS_LOSE;
	return Starves(result) ? OBJECTION_STARVES : OBJECTION_NONE;
}

/* Return what rules a finalist out in the first of these cases in which anything does. */
static Objection
FirstObjection(const List *results)
{
	foreach_ptr (CaseResult, result, results)
	{
		ObjectionKind kind = ObjectionIn(result);

		if (kind != OBJECTION_NONE)
			return (Objection){kind, result};
	}
	return (Objection){OBJECTION_NONE};
}

/* Return the least speedup that a result leaves possible. */
static double
LowerBound(const CaseResult *result)
{
	return result->test.verdict == VERDICT_NONE ? 0 : fmax(result->test.low, 0);
}

/* Return the result that leaves the greatest loss possible; NULL if there are none. */
CaseResult *
WeakestResult(const List *results)
{
	CaseResult *weakest = NULL;

	foreach_ptr (CaseResult, result, results)
		if (weakest == NULL || LowerBound(result) < LowerBound(weakest))
			weakest = result;
	return weakest;
}

static bool
MayBeTooSlow(const CaseResult *result)
{
	return LowerBound(result) < 1 - ToleratedLoss(result);
}

/* Return why a finalist has not passed its checks. */
static Objection
ObjectionInChecks(const Candidate *finalist)
{
	Objection objection = FirstObjection(finalist->checks);
	const CaseResult *weakest = WeakestResult(SelectChecks(finalist, true));

	if (objection.kind != OBJECTION_NONE)
		return objection;
	if (weakest && MayBeTooSlow(weakest))
		return (Objection){OBJECTION_MAY_BE_SLOWER, weakest};
	if (MissingChecks(finalist, true) != NIL)
		return (Objection){OBJECTION_CHECKS_MISSING};
	return (Objection){OBJECTION_NONE};
}

/* Return what remains to be shown of a finalist that gains somewhere and is ruled out nowhere. */
static Objection
ObjectionToWinner(const Findings *findings, const Candidate *finalist)
{
	const CaseResult *weakest = WeakestResult(finalist->results);
	int cases = 0;

	foreach_ptr (CaseResult, result, finalist->results)
		cases += result->base != NULL;

	if (findings->hardly_waits)
		return (Objection){OBJECTION_HARDLY_WAITS};
	if (MayBeTooSlow(weakest))
		return (Objection){OBJECTION_MAY_BE_SLOWER, weakest};
	if (cases < findings->cases)
		return (Objection){OBJECTION_CASES_MISSING};
	if (finalist->under_pgbench && !Member(findings->record, "before_checks"))
		return ObjectionInChecks(finalist);
	return (Objection){OBJECTION_NONE};
}

/* Return a finalist's merit, and set its objection. */
static Merit
MeritInSearch(const Findings *findings, Candidate *finalist)
{
	const Standings *standings = &finalist->standings;
	List *results = list_copy(finalist->results);

	/* If its greatest loss rules it out, that is the reason to give. */
	if (standings->worst)
		results = lcons(standings->worst, results);
	finalist->objection = FirstObjection(results);
	if (finalist->objection.kind != OBJECTION_NONE || finalist->broken)
		return MERIT_LOSES;
	if (standings->best == NULL)
		return standings->judged > 0 ? MERIT_NO_DIFFERENCE : MERIT_UNJUDGED;

	finalist->objection = ObjectionToWinner(findings, finalist);
	return finalist->objection.kind == OBJECTION_NONE ? MERIT_ONLY_GAINS : MERIT_TRADE_OFF;
}

static Merit
MeritOf(const Candidate *candidate)
{
	const Standings *standings = &candidate->standings;
	Costs costs = FindCosts(candidate, candidate->decisive);
	bool loses = standings->worst || LosesInChecks(candidate);

	if (standings->best)
		return loses || HasMaterialCost(&costs) ? MERIT_TRADE_OFF : MERIT_ONLY_GAINS;
	if (loses)
		return MERIT_LOSES;
	return standings->judged > 0 ? MERIT_NO_DIFFERENCE : MERIT_UNJUDGED;
}

static int
CompareCandidates(const ListCell *a, const ListCell *b)
{
	const Candidate *one = lfirst(a);
	const Candidate *other = lfirst(b);

	if (one->singled_out != other->singled_out)
		return other->singled_out - one->singled_out;
	if (one->under_pgbench != other->under_pgbench)
		return other->under_pgbench - one->under_pgbench;
	if (one->merit != other->merit)
		return (int) one->merit - (int) other->merit;
	if (one->net_wins != other->net_wins)
		return other->net_wins - one->net_wins;
	if (one->gain != other->gain)
		return CompareDoubles(&other->gain, &one->gain);
	return one->number - other->number;
}

/* Return what a search has chosen: the recommended one, or else the baseline, if there is any. */
Candidate *
ChosenCandidate(const Findings *findings)
{
	return findings->recommended ? findings->recommended :
								   ((PooledBatch *) linitial(findings->batches))->baseline;
}

/* Return the candidate that a mail is about, if it is faster under pgbench; otherwise NULL. */
Candidate *
ProvenSubject(const Findings *findings)
{
	Candidate *lead = findings->lead;

	if (lead == NULL || !Member(findings->record, "subject"))
		return NULL;
	return lead->under_pgbench && lead->standings.best ? lead : NULL;
}

/* Fill in what CompareCandidates() goes by. */
static void
RateCandidate(const Findings *findings, Candidate *candidate, const char *subject)
{
	const int *counts = candidate->standings.counts;

	CHECK_FOR_INTERRUPTS();
	if (subject)
		candidate->singled_out = strcmp(candidate->key, subject) == 0;
	else
		candidate->singled_out = findings->tuning && candidate->checks != NIL;

	if (findings->tuning)
		candidate->merit = MeritInSearch(findings, candidate);
	else
	{
		candidate->merit = MeritOf(candidate);
		candidate->net_wins = counts[VERDICT_FASTER] - counts[VERDICT_SLOWER];
	}

	foreach_ptr (CaseResult, result, candidate->decisive)
		if (!isnan(result->test.speedup))
			candidate->gain += log(result->test.speedup) / list_length(candidate->decisive);
}

/*
 * Should the headline be about this candidate, and not about the lead so far, which ranks higher?
 * The lead is the first that has a verdict.  But if that one gains nowhere and was not singled
 * out, the first that does gain takes its place.  A gain in the microbenchmark does not displace a
 * candidate that has a verdict under pgbench.
 */
static bool
TakesTheLead(const Candidate *candidate, const Candidate *lead)
{
	if (lead == NULL)
		return candidate->standings.judged > 0;
	if (lead->standings.best || lead->singled_out)
		return false;
	return candidate->standings.best && candidate->under_pgbench == lead->under_pgbench;
}

/* Put the candidates in order, find the lead, and after a search the one to recommend. */
void
RankCandidates(Findings *findings)
{
	const char *subject = TextOf(findings->record, "subject");

	foreach_ptr (Candidate, candidate, findings->candidates)
		RateCandidate(findings, candidate, subject);
	list_sort(findings->candidates, CompareCandidates);

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		candidate->rank = foreach_current_index(candidate);
		if (TakesTheLead(candidate, findings->lead))
			findings->lead = candidate;
	}

	if (findings->tuning && findings->lead && findings->lead->merit == MERIT_ONLY_GAINS)
		findings->recommended = findings->lead;
}

/*-------------------------------------------------------------------------
 *
 * ranking.c
 *	  Puts the candidates in order, and after a search recommends one.
 *
 * A finalist is recommended only for what its runs show: a gain somewhere, and
 * in every case an interval that rules out more than a small loss.  An inconclusive
 * verdict rules out only what its interval does.  One from a server must also pass the checks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "stats/tolerance.h"
#include "report/report.h"
#include "shared/median.h"

/* The best first. */
typedef enum Merit
{
	MERIT_GAINS,
	MERIT_TRADES, /* it gains, but loses elsewhere, or in a search may lose too much */
	MERIT_DRAWS,
	MERIT_UNJUDGED,
	MERIT_LOSES /* in a search, for any reason that rules it out */
} Merit;

/* A finalist is checked on two loads, each with two numbers of clients. */
#define CHECKS 4

/* Say what rules a finalist out in one case, or NULL. */
static const char *
ObjectionIn(const Findings *findings, const CaseResult *result)
{
	const Preset *preset = PresetOf(result->summary.first.strategy);

	if (preset && preset->lock->is_control)
		return "it is not a lock";
	if (result->test.high <
		1 - (result->summary.first.is_check ? TOLERATED_IN_CHECK : TOLERATED_LOSS))
		return psprintf("it is only %sx as fast %s", RatioText(result->test.speedup),
						CasePhrase(findings, result));
	if (LosingMode(result))
		return psprintf("its %s lose throughput (%s)", LosingMode(result),
						CaseName(findings, result));
	if (Starves(result))
		return psprintf("it starves some workers (%s)", CaseName(findings, result));
	return NULL;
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

static char *
UnprovenText(const Findings *findings, const CaseResult *result, double tolerated)
{
	return psprintf("a loss of over %.0f%% is not yet ruled out (%s)", 100 * tolerated,
					CaseName(findings, result));
}

/* Say why a finalist has not passed its checks, or NULL if it has. */
static const char *
ObjectionInChecks(const Findings *findings, const Candidate *finalist)
{
	const CaseResult *weakest = WeakestResult(finalist->checks);

	foreach_ptr (CaseResult, result, finalist->checks)
		if (ObjectionIn(findings, result))
			return ObjectionIn(findings, result);
	if (weakest && LowerBound(weakest) < 1 - TOLERATED_IN_CHECK)
		return UnprovenText(findings, weakest, TOLERATED_IN_CHECK);
	return list_length(finalist->checks) < CHECKS ?
			   "it has not been checked on select-only and tpcb-like" :
			   NULL;
}

/* Return a finalist's merit, and set its objection and its weakest result. */
static Merit
MeritInSearch(const Findings *findings, Candidate *finalist)
{
	const Standings *s = &finalist->standings;
	List *results = list_copy(finalist->results);
	int cases = 0;

	/* Its greatest loss is the best reason, if it is one. */
	foreach_ptr (CaseResult, result, s->worst ? lcons(s->worst, results) : results)
		if ((finalist->objection = ObjectionIn(findings, result)) != NULL)
		{
			finalist->weakest = result;
			return MERIT_LOSES;
		}
	if (finalist->broken)
		return MERIT_LOSES;
	if (s->best == NULL)
		return s->judged > 0 ? MERIT_DRAWS : MERIT_UNJUDGED;

	foreach_ptr (CaseResult, result, finalist->results)
		cases += result->base != NULL;

	finalist->weakest = WeakestResult(finalist->results);
	if (LowerBound(finalist->weakest) < 1 - TOLERATED_LOSS)
		finalist->objection = UnprovenText(findings, finalist->weakest, TOLERATED_LOSS);
	else if (cases < findings->cases)
		finalist->objection = "it was not run in every case";
	else if (finalist->under_pgbench && !Member(findings->record, "before_checks"))
		finalist->objection = ObjectionInChecks(findings, finalist);
	if (findings->hardly_waits_for)
		finalist->objection = psprintf("that may be chance, since the load hardly waits for %s",
									   findings->hardly_waits_for);
	return finalist->objection ? MERIT_TRADES : MERIT_GAINS;
}

static Merit
MeritOf(const Standings *s)
{
	if (s->best)
		return s->worst ? MERIT_TRADES : MERIT_GAINS;
	return s->worst ? MERIT_LOSES : s->judged > 0 ? MERIT_DRAWS : MERIT_UNJUDGED;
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
		return one->merit - other->merit;
	if (one->net_wins != other->net_wins)
		return other->net_wins - one->net_wins;
	return one->gain != other->gain ? CompareDoubles(&other->gain, &one->gain) :
									  one->number - other->number;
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

/*
 * Put the candidates in order, and find the lead: one that is singled out, or the best that gains
 * anywhere, or else the best that has a verdict.  If a server has judged some candidates, it is one
 * of those.
 */
void
RankCandidates(Findings *findings)
{
	const char *subject = TextOf(findings->record, "subject");

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		const Standings *s = &candidate->standings;

		CHECK_FOR_INTERRUPTS();
		candidate->singled_out =
			subject ? strcmp(candidate->key, subject) == 0 : candidate->checks != NIL;
		candidate->merit =
			(int) (findings->tuning ? MeritInSearch(findings, candidate) : MeritOf(s));
		candidate->net_wins =
			findings->tuning ? 0 : s->counts[VERDICT_FASTER] - s->counts[VERDICT_SLOWER];
		foreach_ptr (CaseResult, result, candidate->decisive)
			candidate->gain += isnan(result->test.speedup) ?
								   0 :
								   log(result->test.speedup) / list_length(candidate->decisive);
	}
	list_sort(findings->candidates, CompareCandidates);

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		const Candidate *lead = findings->lead;

		candidate->rank = foreach_current_index(candidate);
		if (lead == NULL ?
				candidate->standings.judged > 0 :
				candidate->standings.best && !lead->standings.best && !lead->singled_out &&
					candidate->under_pgbench == lead->under_pgbench)
			findings->lead = candidate;
	}

	if (findings->tuning && findings->lead && findings->lead->merit == MERIT_GAINS)
		findings->recommended = findings->lead;
}

/*-------------------------------------------------------------------------
 *
 * ranking.c
 *	  Puts the candidates in order, and after a search recommends one.
 *
 * A finalist is recommended only for what its runs show: a gain somewhere, and
 * in every case an interval that rules out more than a small loss.  An open
 * verdict rules out only what its interval does.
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

/* Say what rules a finalist out in one case, or NULL. */
static const char *
ObjectionIn(const Findings *findings, const Cell *cell)
{
	const Preset *preset = PresetOf(cell->own.first.strategy);

	if (preset && preset->lock->is_control)
		return "it is not a lock";
	if (cell->test.high < 1 - TOLERATED_LOSS)
		return psprintf("it falls to %sx (%s)", RatioText(cell->test.speedup),
						CaseName(findings, cell));
	if (PayingMode(cell))
		return psprintf("its %s lose (%s)", PayingMode(cell), CaseName(findings, cell));
	if (Starves(cell))
		return psprintf("it starves some workers (%s)", CaseName(findings, cell));
	return NULL;
}

/* Return the least speedup that a cell leaves possible. */
static double
LowerBound(const Cell *cell)
{
	return cell->test.verdict == VERDICT_NONE ? 0 : fmax(cell->test.low, 0);
}

/* Return a finalist's merit, and set its objection and its weakest cell. */
static Merit
MeritInSearch(const Findings *findings, Candidate *finalist)
{
	const Standings *s = &finalist->standings;
	List *cells = list_copy(finalist->cells);
	Cell *weakest = NULL;
	int cases = 0;

	/* Its greatest loss is the best reason, if it is one. */
	foreach_ptr (Cell, cell, s->worst ? lcons(s->worst, cells) : cells)
		if ((finalist->objection = ObjectionIn(findings, cell)) != NULL)
		{
			finalist->weakest = cell;
			return MERIT_LOSES;
		}
	if (finalist->broken)
		return MERIT_LOSES;
	if (s->best == NULL)
		return s->judged > 0 ? MERIT_DRAWS : MERIT_UNJUDGED;

	foreach_ptr (Cell, cell, finalist->cells)
	{
		cases += cell->base != NULL;
		if (weakest == NULL || LowerBound(cell) < LowerBound(weakest))
			weakest = cell;
	}

	finalist->weakest = weakest;
	if (LowerBound(weakest) < 1 - TOLERATED_LOSS)
		finalist->objection = psprintf("a loss of over %.0f%% is not yet ruled out (%s)",
									   100 * TOLERATED_LOSS, CaseName(findings, weakest));
	else if (cases < findings->cases)
		finalist->objection = "it was not run in every case";
	if (findings->hardly_waits)
		finalist->objection = "that may be chance, since the load hardly waits for a spinlock";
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

	if (one->in_server != other->in_server)
		return other->in_server - one->in_server;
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

/*
 * Put the candidates in order, and find the lead: the best that gains anywhere, or else the
 * best that has a verdict.  If a server has judged some candidates, it is one of those.
 */
void
RankCandidates(Findings *findings)
{
	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		const Standings *s = &candidate->standings;

		CHECK_FOR_INTERRUPTS();
		candidate->merit =
			(int) (findings->tuning ? MeritInSearch(findings, candidate) : MeritOf(s));
		candidate->net_wins =
			findings->tuning ? 0 : s->counts[VERDICT_FASTER] - s->counts[VERDICT_SLOWER];
		foreach_ptr (Cell, cell, candidate->decisive)
			candidate->gain += isnan(cell->test.speedup) ?
								   0 :
								   log(cell->test.speedup) / list_length(candidate->decisive);
	}
	list_sort(findings->candidates, CompareCandidates);

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		const Candidate *lead = findings->lead;

		candidate->rank = foreach_current_index(candidate);
		if (lead == NULL ? candidate->standings.judged > 0 :
						   candidate->standings.best && !lead->standings.best &&
							   candidate->in_server == lead->in_server)
			findings->lead = candidate;
	}

	if (findings->tuning && findings->lead && findings->lead->merit == MERIT_GAINS)
		findings->recommended = findings->lead;
}

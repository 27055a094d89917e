/*-------------------------------------------------------------------------
 *
 * recommendation.c
 *	  The outcome of a search.
 *
 * A finalist is recommended only for what its runs show: a gain somewhere, and
 * in every case an interval that rules out more than a small loss.  An open
 * verdict rules out only what its interval does.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "experiment/tolerance.h"
#include "report/answer.h"
#include "report/prices.h"
#include "report/recommendation.h"
#include "report/verdicts.h"
#include "report/words.h"
#include "shared/median.h"

/* The best first. */
typedef enum Merit
{
	MERIT_PROVEN,
	MERIT_PROMISING, /* it gains, but may lose too much elsewhere */
	MERIT_UNPROVEN,	 /* no gain is shown */
	MERIT_UNJUDGED,	 /* it has no verdict, as the baseline has none */
	MERIT_REFUTED
} Merit;

typedef struct Finalist
{
	const Contender *contender;
	Merit merit;
	double gain;		   /* the mean logarithm of its speedups */
	double bound;		   /* the lowest end of its intervals */
	const char *objection; /* what refutes it */
	List *unbounded;	   /* the cells that may hide too large a loss, the lowest estimate first */
	int missing;		   /* cases in which it was not run */
} Finalist;

static const char *
ObjectionIn(const Findings *findings, const StudyCell *cell)
{
	if (IsControl(cell->strategy))
		return "it is not a lock";
	if (cell->ci_high < 1 - TOLERATED_LOSS)
		return psprintf("it falls to %s", CaseText(findings, cell));
	if (PayingSide(cell))
		return psprintf("its %s lose (%s)", PayingSide(cell), PlaceText(findings, cell));
	if (Starves(cell))
		return psprintf("it starves some workers (%s)", PlaceText(findings, cell));
	return NULL;
}

static int
CompareSpeedups(const ListCell *a, const ListCell *b)
{
	double one = fmin(((StudyCell *) lfirst(a))->speedup, INFINITY);
	double other = fmin(((StudyCell *) lfirst(b))->speedup, INFINITY);

	return CompareDoubles(&one, &other);
}

static Finalist *
Assess(const Findings *findings, const Contender *contender)
{
	Finalist *finalist = palloc(sizeof(Finalist));
	const Standings *standings = &contender->standings;
	ListCell *each;

	*finalist = (Finalist){contender, .bound = INFINITY, .missing = findings->blocks};
	if (standings->worst)
		finalist->objection = ObjectionIn(findings, standings->worst);

	foreach (each, contender->cells)
	{
		const StudyCell *cell = lfirst(each);

		CHECK_FOR_INTERRUPTS();
		if (cell->base == cell)
			continue;
		finalist->missing -= cell->base != NULL;
		finalist->gain += isnan(cell->speedup) ? 0 : log(cell->speedup) / list_length(contender->cells);
		finalist->bound = fmin(finalist->bound, cell->ci_low);
		if (finalist->objection == NULL)
			finalist->objection = ObjectionIn(findings, cell);
		if (cell->verdict == VERDICT_NONE || !(cell->ci_low >= 1 - TOLERATED_LOSS))
			finalist->unbounded = lappend(finalist->unbounded, lfirst(each));
	}
	list_sort(finalist->unbounded, CompareSpeedups);

	if (finalist->objection || contender->broken)
		finalist->merit = MERIT_REFUTED;
	else if (standings->total == 0)
		finalist->merit = MERIT_UNJUDGED;
	else if (standings->best == NULL)
		finalist->merit = MERIT_UNPROVEN;
	else
		finalist->merit = finalist->unbounded || finalist->missing > 0 ? MERIT_PROMISING : MERIT_PROVEN;
	return finalist;
}

static int
CompareFinalists(const ListCell *a, const ListCell *b)
{
	const Finalist *one = lfirst(a);
	const Finalist *other = lfirst(b);

	if (one->merit != other->merit)
		return (int) one->merit - (int) other->merit;
	if (one->gain != other->gain)
		return CompareDoubles(&other->gain, &one->gain);
	return one->contender->number - other->contender->number;
}

/* One for each contender, the best first. */
static List *
ListFinalists(const Findings *findings)
{
	List *finalists = NIL;
	ListCell *each;

	foreach (each, findings->contenders)
		finalists = lappend(finalists, Assess(findings, lfirst(each)));
	list_sort(finalists, CompareFinalists);
	return finalists;
}

/* NULL to keep the baseline. */
const Contender *
ChooseRecommended(const Findings *findings)
{
	const Finalist *best = linitial(ListFinalists(findings));

	return best->merit == MERIT_PROVEN ? best->contender : NULL;
}

/* The recommended one, or else the baseline, if there is any. */
const Contender *
ChosenContender(const Findings *findings)
{
	return findings->recommended ? findings->recommended : ((Study *) linitial(findings->studies))->baseline;
}

/* All contenders: the chosen one, and then the others from the best to the worst. */
List *
RankContenders(const Findings *findings)
{
	List *finalists = ListFinalists(findings);
	List *ranked = NIL;
	ListCell *each;

	foreach (each, finalists)
	{
		Contender *contender = unconstify(Contender *, ((Finalist *) lfirst(each))->contender);

		ranked = contender == ChosenContender(findings) ? lcons(contender, ranked) : lappend(ranked, contender);
	}
	return ranked;
}

static char *
AdviceText(const Findings *findings, const Finalist *winner)
{
	List *sentences = list_make2(psprintf("Use %s.", winner->contender->name), RivalText(findings, winner->contender));
	List *tied = NIL;
	ListCell *each;

	if (winner->bound < 1)
		sentences = lappend(sentences, psprintf("It loses at most %s in any case.", Percent(winner->bound, true)));

	foreach (each, findings->rivals)
	{
		const Contender *rival = lfirst(each);

		if (rival->tied && rival != winner->contender)
			tied = lappend(tied, psprintf("\"%s\"", rival->name));
	}
	if (tied)
		sentences = lappend(sentences, psprintf("Finalists that cannot be told from it: %s.", Enumerated(tied, 4)));
	return Joined(sentences, " ");
}

static char *
UnboundedText(const Findings *findings, const StudyCell *cell)
{
	if (cell->verdict == VERDICT_NONE)
		return psprintf("no verdict (%s)", PlaceText(findings, cell));
	return EstimateText(findings, cell);
}

/* What is known of the best candidate, and what is not. */
static char *
CandidateText(const Findings *findings, const Finalist *best, int most)
{
	const StudyCell *win = best->contender->standings.best;
	int unknown = list_length(best->unbounded) + Max(best->missing, 0);
	List *cases = NIL;

	for (int i = 0; i < Min(list_length(best->unbounded), most); i++)
		cases = lappend(cases, UnboundedText(findings, list_nth(best->unbounded, i)));

	return psprintf("The best candidate is %s, which %s.%s", best->contender->name,
					win ? psprintf("gains up to %s", CaseText(findings, win)) : "has no win yet",
					unknown == 0 ? "" :
								   psprintf(" Still unknown is whether it loses over %.0f%% in %s%s %s. A longer time limit may tell.",
											100 * TOLERATED_LOSS, Counted(unknown, "case"),
											cases && list_length(cases) < unknown ? ", such as" : ":",
											cases ? Enumerated(cases, most) : "it was not run there"));
}

/* "most" limits how many cases are named. */
char *
RecommendationText(const Findings *findings, int most)
{
	List *finalists = ListFinalists(findings);
	const Finalist *best = linitial(finalists);
	const Standings *all = &findings->standings;
	List *sentences;
	ListCell *each;

	if (findings->recommended)
		return AdviceText(findings, best);

	sentences = list_make1(psprintf(
		"Keep the server's settings (%s): %s.", BaselineName(findings),
		all->total == 0							? "no finalist has a verdict" :
		best->merit == MERIT_PROMISING			? "no finalist is yet shown to be safe everywhere" :
		all->best								? "no finalist gains without a price" :
		all->counts[VERDICT_OPEN] == all->total ? "nothing was decided in the time" :
												  psprintf("no finalist was shown to beat them%s", BeyondCycles(all))));

	if (best->merit == MERIT_PROMISING || (best->merit == MERIT_UNPROVEN && best->contender->standings.riskiest))
		sentences = lappend(sentences, CandidateText(findings, best, most));

	/* Say why the most tempting of those that were turned down will not do. */
	foreach (each, finalists)
	{
		const Finalist *finalist = lfirst(each);
		const StudyCell *win = finalist->contender->standings.best;

		if (win == NULL || finalist->objection == NULL)
			continue;
		sentences = lappend(sentences, psprintf("%s gains up to %s, but %s.", finalist->contender->name,
												CaseText(findings, win), finalist->objection));
		break;
	}
	return Joined(sentences, " ");
}

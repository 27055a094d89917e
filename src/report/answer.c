/*-------------------------------------------------------------------------
 *
 * answer.c
 *	  The sentences of the conclusion.
 *
 * Each says only what the verdicts show.  A win is never named without the
 * losses of the same contender, and an open verdict is never taken for a no.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "experiment/tolerance.h"
#include "report/answer.h"
#include "report/cells.h"
#include "report/recommendation.h"
#include "report/verdicts.h"
#include "report/words.h"
#include "shared/texts.h"

/* From this share of all runs, a disturbed machine is the first thing to say. */
#define DISTURBED_SHARE 0.1

/* What a contender's verdicts add up to, the most notable first. */
typedef enum Showing
{
	SHOWS_GAIN,
	SHOWS_TRADE,
	SHOWS_LOSS,
	SHOWS_NO_DIFFERENCE,
	SHOWS_NOTHING
} Showing;

static Showing
ShowingOf(const Contender *rival)
{
	const Standings *s = &rival->standings;

	if (s->best)
		return s->worst ? SHOWS_TRADE : SHOWS_GAIN;
	if (s->worst)
		return SHOWS_LOSS;
	return s->counts[VERDICT_EQUIVALENT] == s->total + s->unjudged ? SHOWS_NO_DIFFERENCE : SHOWS_NOTHING;
}

static int
CompareRivals(const ListCell *a, const ListCell *b)
{
	const Contender *first = lfirst(a);
	const Contender *second = lfirst(b);
	const Standings *one = &first->standings;
	const Standings *other = &second->standings;
	int lead = (other->counts[VERDICT_FASTER] - other->counts[VERDICT_SLOWER]) -
			   (one->counts[VERDICT_FASTER] - one->counts[VERDICT_SLOWER]);

	if (ShowingOf(first) != ShowingOf(second))
		return (int) ShowingOf(first) - (int) ShowingOf(second);
	if (lead == 0 && one->best && one->best->speedup != other->best->speedup)
		return one->best->speedup > other->best->speedup ? -1 : 1;
	return lead != 0 ? lead : first->number - second->number;
}

/* The contenders that have a verdict, the most notable first. */
List *
ListRivals(const Findings *findings)
{
	/* After a search, its ranking says what is notable. */
	List *contenders = findings->tuning ? RankContenders(findings) : findings->contenders;
	List *rivals = NIL;
	ListCell *each;

	foreach (each, contenders)
		if (((Contender *) lfirst(each))->standings.total > 0)
			rivals = lappend(rivals, lfirst(each));
	if (!findings->tuning)
		list_sort(rivals, CompareRivals);
	return rivals;
}

/* What a reader must know before believing anything else. */
List *
ListCautions(const Findings *findings)
{
	List *cautions = list_copy(findings->cautions);
	List *broken = NIL;
	int64 runs = 0;
	int64 disturbed = 0;
	bool assertions = false;
	bool unoptimised = false;
	bool stale = false;
	bool pooled = false;
	ListCell *each;

	foreach (each, findings->cells)
	{
		const StudyCell *cell = lfirst(each);

		runs += cell->runs;
		disturbed += Min(CountWarned(cell, "busy machine") + CountWarned(cell, "throttled") +
							 CountWarned(cell, "steal time"),
						 cell->runs);
		assertions |= CountWarned(cell, "assertion build") > 0;
		unoptimised |= CountWarned(cell, "unoptimised build") > 0;
		stale |= CountWarned(cell, "stale build") > 0;
		pooled |= cell->shortest_ms < cell->longest_ms;
	}
	foreach (each, findings->contenders)
		if (((Contender *) lfirst(each))->broken)
			broken = lappend(broken, unconstify(char *, ((Contender *) lfirst(each))->name));

	if (broken)
		cautions = lappend(cautions, psprintf("%s lost updates: whatever its speed, it is not a working lock.", Enumerated(broken, 3)));
	if ((double) disturbed > DISTURBED_SHARE * (double) runs)
		cautions = lappend(cautions, psprintf("%lld of %lld runs had to share their CPUs with other work, or were throttled.",
											  (long long) disturbed, (long long) runs));
	if (assertions && strstr(Joined(findings->cautions, " "), "assertions") == NULL)
		cautions = lappend(cautions, pstrdup("The server has assertions on, which distort its locks' cost."));
	if (unoptimised)
		cautions = lappend(cautions, pstrdup("Code was compiled without optimisation (-O0), which can reverse a ranking."));
	if (stale)
		cautions = lappend(cautions, pstrdup("spinstress was compiled with the macros of another server version."));
	if (pooled)
		cautions = lappend(cautions, pstrdup("Runs of different durations are pooled."));
	return cautions;
}

static char *
ShareText(int count, int total)
{
	if (count == total)
		return total == 1 ? pstrdup("the one case") : psprintf("all %d cases", total);
	return psprintf("%d of %d cases", count, total);
}

/* "0.53" if an open verdict looks like a loss that matters, and otherwise NULL. */
static char *
FearedRatio(const Standings *s)
{
	return s->riskiest && s->riskiest->speedup < 1 - TOLERATED_LOSS ? RatioText(s->riskiest->speedup) : NULL;
}

/* The cases of a winner that are neither wins nor losses, as the end of a sentence. */
static char *
RestText(const Standings *s)
{
	int open = s->counts[VERDICT_OPEN];
	List *parts = NIL;

	if (open > 0)
		parts = lappend(parts, psprintf("%d %s still open%s", open, open == 1 ? "is" : "are",
										FearedRatio(s) ? psprintf(", as low as about %sx", FearedRatio(s)) : ""));
	if (s->unjudged > 0)
		parts = lappend(parts, psprintf("%d %s no verdict", s->unjudged, s->unjudged == 1 ? "has" : "have"));
	if (parts)
		return psprintf(", but %s", Joined(parts, ", and "));
	return s->counts[VERDICT_FASTER] == s->total ? pstrdup("") : psprintf(", and loses none%s", BeyondCycles(s));
}

/* The rival must have a win or a loss. */
char *
RivalText(const Findings *findings, const Contender *rival)
{
	const Standings *s = &rival->standings;
	int wins = s->counts[VERDICT_FASTER];
	int losses = s->counts[VERDICT_SLOWER];
	int cases = s->total + s->unjudged;

	if (s->best && s->worst)
		return psprintf("%s is a trade: it wins %s, up to %s, but loses %d, down to %s%s.", rival->name,
						ShareText(wins, cases), CaseText(findings, s->best), losses, CaseText(findings, s->worst),
						FearedRatio(s) && s->riskiest->speedup < s->worst->speedup ?
							psprintf(", and is open as low as about %sx", FearedRatio(s)) :
							"");
	if (s->best)
		return psprintf("%s beats %s in %s, by %s%s%s.", rival->name, BaselineName(findings), ShareText(wins, cases),
						wins > 1 ? psprintf("%sx to ", RatioText(s->least->speedup)) : "", CaseText(findings, s->best),
						RestText(s));
	return psprintf("%s loses %s, down to %s, and no win was shown%s.", rival->name,
					ShareText(losses, cases), CaseText(findings, s->worst), BeyondCycles(s));
}

/* NULL if the first rival's own sentence is the answer. */
static char *
LeadText(const Findings *findings)
{
	const Standings *all = &findings->standings;
	int open = all->counts[VERDICT_OPEN];
	Showing first = ShowingOf(linitial(findings->rivals));

	if (open == all->total)
		return psprintf("Nothing is decided: these runs show neither a gain over %s, nor that there is none.",
						BaselineName(findings));
	if (first == SHOWS_GAIN || list_length(findings->rivals) == 1)
		return NULL;
	if (first == SHOWS_TRADE)
		return psprintf("Whatever beats %s somewhere loses to it elsewhere.", BaselineName(findings));
	if (open + all->unjudged > 0)
		return psprintf("No gain over %s was shown%s, but not every verdict is in.", BaselineName(findings), BeyondCycles(all));
	return psprintf("Nothing beats %s here%s.", BaselineName(findings), BeyondCycles(all));
}

/* The place is given if the contender has verdicts elsewhere. */
static char *
WhyNoVerdict(const Findings *findings)
{
	ListCell *each;

	foreach (each, findings->cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->no_verdict)
			return psprintf("There is no verdict on %s%s: %s.", cell->contender->name,
							cell->contender->standings.total > 0 ? psprintf(" in one case (%s)", PlaceText(findings, cell)) : "",
							cell->no_verdict);
	}
	return NULL;
}

/* One sentence for all the rivals with this showing that did not get their own. */
static char *
GroupText(const Findings *findings, const List *rivals, Showing showing, int most)
{
	List *names = NIL;
	const char *beyond = "";
	const char *who;
	ListCell *each;

	foreach (each, rivals)
	{
		const Contender *rival = lfirst(each);
		const char *feared = showing == SHOWS_GAIN ? FearedRatio(&rival->standings) : NULL;

		names = lappend(names, feared ? psprintf("%s (open as low as about %sx)", rival->name, feared) : pstrdup(rival->name));
		beyond = *beyond ? beyond : BeyondCycles(&rival->standings);
	}
	who = Enumerated(names, most + 2);

	switch (showing)
	{
		case SHOWS_GAIN:
			return psprintf("Also ahead, with no loss decided%s: %s.", beyond, who);
		case SHOWS_TRADE:
			return psprintf("Ahead in some cases and behind in others: %s.", who);
		case SHOWS_LOSS:
			return psprintf("Only losses were shown%s for %s.", beyond, who);
		case SHOWS_NO_DIFFERENCE:
			return psprintf("No difference over 2%% from %s: %s.", BaselineName(findings), who);
		default:
			return psprintf("No difference from %s was shown%s for %s.", BaselineName(findings), beyond, who);
	}
}

/* The answer across all workloads, worker counts and machines. */
char *
AnswerText(const Findings *findings, int most)
{
	const List *rivals = findings->rivals;
	const Standings *all = &findings->standings;
	List *groups[SHOWS_NOTHING + 1] = {0};
	List *sentences = NIL;
	char *lead;
	ListCell *each;

	if (rivals == NIL)
		return all->unjudged > 0 ? WhyNoVerdict(findings) : pstrdup("There is nothing to compare: only one candidate was run.");
	if ((lead = LeadText(findings)) != NULL)
		sentences = list_make1(lead);
	if (all->counts[VERDICT_OPEN] == all->total)
		return lead;

	foreach (each, rivals)
	{
		Showing showing = ShowingOf(lfirst(each));

		if (foreach_current_index(each) < most &&
			(showing <= SHOWS_TRADE || (showing == SHOWS_LOSS && list_length(rivals) <= most)))
			sentences = lappend(sentences, RivalText(findings, lfirst(each)));
		else
			groups[showing] = lappend(groups[showing], lfirst(each));
	}

	for (Showing showing = SHOWS_GAIN; showing <= SHOWS_NOTHING; showing++)
		if (groups[showing])
			sentences = lappend(sentences, GroupText(findings, groups[showing], showing, most));

	/* A few cycles can be a large part of so short a loop. */
	if (all->pipeline && all->pipeline->speedup < 1 - TOLERATED_LOSS)
		sentences = lappend(sentences, psprintf("A few cycles take %s down to %s.", all->pipeline->contender->name,
												CaseText(findings, all->pipeline)));
	return Joined(sentences, " ");
}

/* Those of some cells that are decided. */
static List *
DecidedCells(const List *cells)
{
	List *decided = NIL;
	ListCell *each;

	foreach (each, cells)
		if (Finding(lfirst(each)) != VERDICT_NONE && Finding(lfirst(each)) != VERDICT_OPEN)
			decided = lappend(decided, lfirst(each));
	return decided;
}

static char *
DisputeText(const Findings *findings, const List *cells)
{
	const StudyCell *first = linitial(cells);
	List *views = NIL;
	ListCell *each;

	foreach (each, cells)
		views = lappend(views, psprintf("%sx on %s", RatioText(((StudyCell *) lfirst(each))->speedup),
										((StudyCell *) lfirst(each))->site->name));
	return psprintf("%s (%s%s) is %s", first->contender->name,
					list_length(findings->studies) > 1 ? psprintf("%s, ", first->study->name) : "",
					Counted(first->workers, first->study->worker), Enumerated(views, 4));
}

/* Where several machines agree, and where not.  Opposite verdicts are named first. */
char *
AgreementText(const Findings *findings, int most)
{
	List *disputes = NIL;
	List *milder = NIL;
	int shared = 0;
	int count;
	ListCell *rival;
	ListCell *each;

	if (list_length(findings->sites) == 1)
		return NULL;

	foreach (rival, findings->rivals)
	{
		List *cases = GroupCells(DecidedCells(((Contender *) lfirst(rival))->cells), SameCase);

		foreach (each, cases)
		{
			const List *cells = lfirst(each);
			Standings views = CountVerdicts(cells);

			if (SameSite(linitial(cells), llast(cells)))
				continue;
			shared++;
			if (views.best && views.worst)
				disputes = lappend(disputes, DisputeText(findings, cells));
			else if (views.counts[Finding(linitial(cells))] < list_length(cells))
				milder = lappend(milder, DisputeText(findings, cells));
		}
	}
	disputes = list_concat(disputes, milder);

	if (shared == 0)
		return pstrdup("No case is decided on more than one machine, so they neither agree nor disagree.");
	if (disputes == NIL)
		return psprintf("The machines agree in %s decided on more than one.", ShareText(shared, shared));

	count = list_length(disputes);
	return psprintf("The machines agree in %d and disagree in %d of the cases decided on more than one%s %s.",
					shared - count, count, count > most ? ". For example," : ":", Joined(list_truncate(disputes, most), "; "));
}

/* How much is open, and the open verdict whose estimate is farthest from 1. */
char *
OpenText(const Findings *findings, bool with_example)
{
	const Standings *all = &findings->standings;
	const StudyCell *farthest = NULL;
	List *sentences = NIL;
	ListCell *each;

	foreach (each, findings->cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->verdict == VERDICT_OPEN && (farthest == NULL || fabs(log(cell->speedup)) > fabs(log(farthest->speedup))))
			farthest = cell;
	}

	if (farthest)
		sentences = list_make1(psprintf("Open: %d of %s.", all->counts[VERDICT_OPEN], Counted(all->total, "verdict")));
	if (farthest && with_example)
		sentences = lappend(sentences, psprintf("The largest is %s, at %s.", farthest->contender->name, EstimateText(findings, farthest)));

	/* With no verdict at all, the answer itself says why. */
	if (all->unjudged > 0 && (all->total > 0 || findings->tuning))
		sentences = lappend(sentences, WhyNoVerdict(findings));
	return Joined(sentences, " ");
}

/* What a real load rules out: at every count, or just with the most workers. */
List *
ListRealLoadFindings(const Findings *findings, bool all)
{
	List *sentences = NIL;
	ListCell *study;
	ListCell *each;

	foreach (study, findings->studies)
	{
		const Study *load = lfirst(study);
		List *cells = load->real_load ? JudgedCells(load->cells) : NIL;
		int most = cells ? llast_int(ListCounts(cells)) : 0;

		foreach (each, cells)
		{
			const StudyCell *cell = lfirst(each);

			if (all || cell->workers == most)
				sentences = lappend(sentences, psprintf("%s (%s%s): %s.", cell->contender->name,
														list_length(findings->studies) == 1 ? psprintf("%s, ", load->name) : "",
														PlaceText(findings, cell), RulesOutText(cell)));
		}
	}
	return sentences;
}

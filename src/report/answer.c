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

#include "report/answer.h"
#include "report/verdicts.h"
#include "report/words.h"
#include "shared/texts.h"

/* From this share of all runs, a disturbed machine is the first thing to say. */
#define DISTURBED_SHARE 0.1

#define FAIRNESS_ROUNDING 0.005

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
ShowingOf(Standings standings)
{
	if (standings.best)
		return standings.worst ? SHOWS_TRADE : SHOWS_GAIN;
	if (standings.worst)
		return SHOWS_LOSS;
	return standings.counts[VERDICT_EQUIVALENT] > 0 && standings.counts[VERDICT_OPEN] == 0 ? SHOWS_NO_DIFFERENCE :
																							 SHOWS_NOTHING;
}

static int
CompareRivals(const ListCell *a, const ListCell *b)
{
	const Contender *first = lfirst(a);
	const Contender *second = lfirst(b);
	Standings one = CountVerdicts(first->cells);
	Standings other = CountVerdicts(second->cells);
	int lead = (other.counts[VERDICT_FASTER] - other.counts[VERDICT_SLOWER]) -
			   (one.counts[VERDICT_FASTER] - one.counts[VERDICT_SLOWER]);

	if (first->recommended != second->recommended)
		return first->recommended ? -1 : 1;
	if (ShowingOf(one) != ShowingOf(other))
		return (int) ShowingOf(one) - (int) ShowingOf(other);
	if (lead == 0 && one.best && one.best->speedup != other.best->speedup)
		return one.best->speedup > other.best->speedup ? -1 : 1;
	return lead != 0 ? lead : first->number - second->number;
}

/* The contenders that have a verdict, the most notable first. */
List *
ListRivals(const Findings *findings)
{
	List *rivals = NIL;
	ListCell *each;

	foreach (each, findings->contenders)
		if (CountVerdicts(((Contender *) lfirst(each))->cells).total > 0)
			rivals = lappend(rivals, lfirst(each));
	list_sort(rivals, CompareRivals);
	return rivals;
}

static int64
CountWarned(const StudyCell *cell, const char *kind)
{
	ListCell *each;

	foreach (each, cell->warnings)
		if (strcmp(((RunWarning *) lfirst(each))->kind, kind) == 0)
			return ((RunWarning *) lfirst(each))->runs;
	return 0;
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
		stale |= CountWarned(cell, "stale build") > 0;
		pooled |= cell->shortest_ms < cell->longest_ms;
		if (cell->lost_updates)
			broken = AppendNewText(broken, cell->contender->name);
	}

	if (broken)
		cautions = lappend(cautions, psprintf("%s lost updates: whatever its speed, it is not a working lock.", Enumerated(broken, 3)));
	if ((double) disturbed > DISTURBED_SHARE * (double) runs)
		cautions = lappend(cautions, psprintf("%lld of %lld runs had to share their CPUs with other work, or were throttled.",
											  (long long) disturbed, (long long) runs));
	if (assertions && findings->cautions == NIL)
		cautions = lappend(cautions, pstrdup("The server has assertions on, which distort its locks' cost."));
	if (stale)
		cautions = lappend(cautions, pstrdup("spinstress was compiled with the macros of another server version."));
	if (pooled)
		cautions = lappend(cautions, pstrdup("Runs of different durations are pooled."));
	return cautions;
}

/* "3.2x (bare, 2 workers; starved worker)". */
static char *
CaseText(const Findings *findings, const StudyCell *cell)
{
	List *doubts = ListDoubts(cell);

	return psprintf("%sx (%s%s%s)", RatioText(cell->speedup), PlaceText(findings, cell),
					doubts ? "; warning: " : "", doubts ? Enumerated(doubts, 2) : "");
}

static char *
ShareText(int count, int total)
{
	if (count == total)
		return total == 1 ? pstrdup("the one case") : psprintf("all %d cases", total);
	return psprintf("%d of %d cases", count, total);
}

static char *
RivalText(const Findings *findings, const Contender *rival)
{
	Standings s = CountVerdicts(rival->cells);
	int wins = s.counts[VERDICT_FASTER];
	int losses = s.counts[VERDICT_SLOWER];
	int open = s.counts[VERDICT_OPEN];

	if (s.best && s.worst)
		return psprintf("%s is a trade: it wins %s, up to %s, but loses %d, down to %s.", rival->name,
						ShareText(wins, s.total), CaseText(findings, s.best), losses, CaseText(findings, s.worst));
	if (s.best)
		return psprintf("%s beats %s in %s, by %s%s%s.", rival->name, BaselineName(findings), ShareText(wins, s.total),
						wins > 1 ? psprintf("%sx to ", RatioText(s.least->speedup)) : "", CaseText(findings, s.best),
						wins == s.total ? "" :
						open == 0		? ", and loses none" :
										  psprintf(", but %d %s still open", open, open == 1 ? "is" : "are"));
	return psprintf("%s loses %s, down to %s, and no win was shown.", rival->name,
					ShareText(losses, s.total), CaseText(findings, s.worst));
}

/* NULL if the first rival's own sentence is the answer. */
static char *
LeadText(const Findings *findings, const List *rivals)
{
	Standings all = CountVerdicts(findings->cells);
	int open = all.counts[VERDICT_OPEN];
	Showing first = ShowingOf(CountVerdicts(((Contender *) linitial(rivals))->cells));

	if (open == all.total)
		return psprintf("Nothing is decided: these runs show neither a gain over %s, nor that there is none.",
						BaselineName(findings));
	if (first == SHOWS_GAIN || list_length(rivals) == 1)
		return NULL;
	if (first == SHOWS_TRADE)
		return psprintf("Whatever beats %s somewhere loses to it elsewhere.", BaselineName(findings));
	if (open > 0)
		return psprintf("No gain over %s was shown, but not every verdict is in.", BaselineName(findings));
	return psprintf("Nothing beats %s here.", BaselineName(findings));
}

static const char *
WhyNoVerdict(const Findings *findings)
{
	ListCell *each;

	foreach (each, findings->cells)
		if (((StudyCell *) lfirst(each))->no_verdict)
			return psprintf("There is no verdict on %s: %s.", ((StudyCell *) lfirst(each))->contender->name,
							((StudyCell *) lfirst(each))->no_verdict);
	return NULL;
}

/* One sentence for all the rivals with this showing that did not get their own. */
static char *
GroupText(const Findings *findings, const List *names, Showing showing, int most)
{
	const char *who = Enumerated(names, most + 2);

	switch (showing)
	{
		case SHOWS_GAIN:
			return psprintf("Also ahead, with no loss shown: %s.", who);
		case SHOWS_TRADE:
			return psprintf("Ahead in some cases and behind in others: %s.", who);
		case SHOWS_LOSS:
			return psprintf("Only losses were shown for %s.", who);
		case SHOWS_NO_DIFFERENCE:
			return psprintf("No difference over 2%% from %s: %s.", BaselineName(findings), who);
		default:
			return psprintf("No difference from %s was shown for %s.", BaselineName(findings), who);
	}
}

/* The answer across all workloads, worker counts and machines. */
char *
AnswerText(const Findings *findings, int most)
{
	List *rivals = ListRivals(findings);
	List *groups[SHOWS_NOTHING + 1] = {0};
	Standings all = CountVerdicts(findings->cells);
	List *sentences = NIL;
	char *lead;
	ListCell *each;

	if (rivals == NIL)
		return pstrdup(WhyNoVerdict(findings) ? WhyNoVerdict(findings) : "There is nothing to compare: only one candidate was run.");
	if ((lead = LeadText(findings, rivals)) != NULL)
		sentences = list_make1(lead);
	if (all.counts[VERDICT_OPEN] == all.total)
		return lead;

	foreach (each, rivals)
	{
		const Contender *rival = lfirst(each);
		Showing showing = ShowingOf(CountVerdicts(rival->cells));

		if (foreach_current_index(each) < most &&
			(showing <= SHOWS_TRADE || (showing == SHOWS_LOSS && list_length(rivals) <= most)))
			sentences = lappend(sentences, RivalText(findings, rival));
		else
			groups[showing] = lappend(groups[showing], pstrdup(rival->name));
	}

	for (Showing showing = SHOWS_GAIN; showing <= SHOWS_NOTHING; showing++)
		if (groups[showing])
			sentences = lappend(sentences, GroupText(findings, groups[showing], showing, most));
	return Joined(sentences, " ");
}

/* What the sites say of one rival in one study at one count, if at least two have decided it. */
static List *
DecidedElsewhere(const Findings *findings, const StudyCell *first)
{
	List *cells = NIL;
	ListCell *each;

	foreach (each, findings->sites)
	{
		const StudyCell *cell = FindCell(first->contender->cells, lfirst(each), first->study, first->workers);

		if (cell && Finding(cell) != VERDICT_NONE && Finding(cell) != VERDICT_OPEN)
			cells = lappend(cells, unconstify(StudyCell *, cell));
	}
	return list_length(cells) > 1 && linitial(cells) == first ? cells : NIL;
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
	int shared = 0;
	ListCell *each;

	if (list_length(findings->sites) == 1)
		return NULL;

	foreach (each, findings->cells)
	{
		List *cells = DecidedElsewhere(findings, lfirst(each));
		Standings views = CountVerdicts(cells);

		shared += cells != NIL;
		if (cells == NIL || views.counts[Finding(linitial(cells))] == list_length(cells))
			continue;
		disputes = views.best && views.worst ? lcons(DisputeText(findings, cells), disputes) :
											   lappend(disputes, DisputeText(findings, cells));
	}

	if (shared == 0)
		return pstrdup("No case is decided on more than one machine, so they neither agree nor disagree.");
	if (disputes == NIL)
		return psprintf("The machines agree in %s decided on more than one.", ShareText(shared, shared));
	return psprintf("The machines agree in %d and disagree in %d of the cases decided on more than one%s %s.",
					shared - list_length(disputes), list_length(disputes),
					list_length(disputes) > most ? ". For example," : ":",
					Joined(list_truncate(disputes, most), "; "));
}

/* Of a rival's wins, the one that costs the most in waiting or fairness. */
static const StudyCell *
DearestWin(const Contender *rival)
{
	const StudyCell *dearest = NULL;
	double highest = -INFINITY;
	ListCell *each;

	foreach (each, rival->cells)
	{
		const StudyCell *cell = lfirst(each);
		double price;

		if (Finding(cell) != VERDICT_FASTER || cell->workers == 1 || cell->base == NULL)
			continue;
		price = cell->base->fairness - cell->fairness + (cell->wait_verdict == VERDICT_SLOWER);
		if (price > highest)
		{
			dearest = cell;
			highest = price;
		}
	}
	return dearest;
}

/* Longest waits vary much from run to run, so they are compared only if a paired test agrees. */
static char *
PriceOf(const Findings *findings, const StudyCell *cell)
{
	const char *waits = "the longest waits cannot be told apart";

	if (cell->fairness >= cell->base->fairness - FAIRNESS_ROUNDING && cell->wait_verdict != VERDICT_NONE &&
		cell->wait_verdict != VERDICT_SLOWER)
		return psprintf("No price in fairness or longest wait was shown for the wins of %s.", cell->contender->name);

	if (isnan(cell->longest_wait + cell->base->longest_wait))
		waits = "waits were not timed";
	else if (cell->wait_verdict == VERDICT_FASTER || cell->wait_verdict == VERDICT_SLOWER)
		waits = psprintf("a run's longest wait is typically %s against %s", NanosecondsText(cell->longest_wait),
						 NanosecondsText(cell->base->longest_wait));
	return psprintf("Price of %s, at its worst win (%s): fairness %.2f against %.2f (1 is even), and %s.",
					cell->contender->name, PlaceText(findings, cell), cell->fairness, cell->base->fairness, waits);
}

char *
PriceText(const Findings *findings, int most)
{
	List *rivals = ListRivals(findings);
	List *sentences = NIL;
	ListCell *each;

	foreach (each, rivals)
	{
		const StudyCell *win = DearestWin(lfirst(each));

		if (win && foreach_current_index(each) < most)
			sentences = lappend(sentences, PriceOf(findings, win));
	}
	return sentences ? Joined(sentences, " ") : NULL;
}

/* Why the baseline is kept, although this finalist won somewhere. */
static char *
ObjectionText(const Findings *findings, const Contender *rival)
{
	Standings s = CountVerdicts(rival->cells);

	return psprintf("%s gains up to %s, but %s.", rival->name, CaseText(findings, s.best),
					s.worst		   ? psprintf("falls to %s", CaseText(findings, s.worst)) :
					rival->starves ? "starves some workers" :
									 "is slower alone, or is not a lock");
}

/* The names, in quotes, of those that cannot be told from the winner. */
static List *
TiedNames(const List *rivals)
{
	List *names = NIL;
	ListCell *each;

	foreach (each, rivals)
	{
		const Contender *rival = lfirst(each);

		if (rival && rival->tied)
			names = lappend(names, psprintf("\"%s\"", rival->name));
	}
	return names;
}

/* The outcome of a search. */
char *
RecommendationText(const Findings *findings)
{
	List *rivals = ListRivals(findings);
	const Contender *first = rivals ? linitial(rivals) : NULL;
	List *tied = TiedNames(rivals);
	Standings all = CountVerdicts(findings->cells);
	List *sentences = NIL;

	if (first && first->recommended)
	{
		const StudyCell *win = DearestWin(first);

		sentences = list_make2(psprintf("Use %s.", first->name), RivalText(findings, first));
		if (win)
			sentences = lappend(sentences, PriceOf(findings, win));
	}
	else
	{
		sentences = list_make1(psprintf("Keep the server's settings (%s): %s.", BaselineName(findings),
										all.best							  ? "no finalist gains without a price" :
										all.counts[VERDICT_OPEN] == all.total ? "nothing was decided in the time" :
																				"no finalist was shown to beat them"));
		if (first && CountVerdicts(first->cells).best)
			sentences = lappend(sentences, ObjectionText(findings, first));
	}

	if (tied)
		sentences = lappend(sentences, psprintf("Finalists that cannot be told from it: %s.", Enumerated(tied, 4)));
	return Joined(sentences, " ");
}

/* How much is open, and the open verdict whose estimate is farthest from 1. */
char *
OpenText(const Findings *findings, bool with_example)
{
	Standings all = CountVerdicts(findings->cells);
	const StudyCell *farthest = NULL;
	const char *unjudged = all.total > 0 ? WhyNoVerdict(findings) : NULL;
	ListCell *each;

	foreach (each, findings->cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->verdict == VERDICT_OPEN && (farthest == NULL || fabs(log(cell->speedup)) > fabs(log(farthest->speedup))))
			farthest = cell;
	}

	if (farthest == NULL)
		return unjudged ? pstrdup(unjudged) : NULL;
	if (!with_example)
		return psprintf("Open: %d of %s.", all.counts[VERDICT_OPEN], Counted(all.total, "verdict"));
	return psprintf("Open: %d of %s. The largest is %s, at about %sx (%s; %s).%s%s",
					all.counts[VERDICT_OPEN], Counted(all.total, "verdict"), farthest->contender->name,
					RatioText(farthest->speedup), IntervalText(farthest) ? IntervalText(farthest) : "too few rounds",
					PlaceText(findings, farthest), unjudged ? " " : "", unjudged ? unjudged : "");
}

/* What a real load rules out: at every count, or just with the most workers. */
List *
ListRealLoadFindings(const Findings *findings, bool all)
{
	List *sentences = NIL;
	ListCell *each;

	foreach (each, findings->cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->study->real_load && cell->verdict != VERDICT_NONE &&
			(all || cell->workers == llast_int(ListCounts(cell->study->cells))))
			sentences = lappend(sentences, psprintf("%s (%s%s): %s.", cell->contender->name,
													list_length(findings->studies) == 1 ? psprintf("%s, ", cell->study->name) : "",
													PlaceText(findings, cell), RulesOutText(cell)));
	}
	return sentences;
}

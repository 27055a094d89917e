/*-------------------------------------------------------------------------
 *
 * headline.c
 *	  The one sentence that a brief opens with.
 *
 * It counts only the cells that the brief's table shows.  A win is never named
 * without the losses of the same candidate, and an open verdict is never taken
 * for a no.  Where pgbench has given a verdict, it is about pgbench alone.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "experiment/design.h"
#include "experiment/tolerance.h"
#include "report/report.h"
#include "report/words.h"

/* An undecided lead is plain if at least so many pairs, and this share of them, agree. */
#define PLAIN_PAIRS 4
#define PLAIN_SHARE 0.9

/* Some cells, and how they stand. */
typedef struct Subject
{
	Standings s;
	int cases;
	bool whole; /* the table has all the cases of these candidates */
	const char *baseline;
} Subject;

static Subject
SubjectOf(const Findings *findings, const List *cells)
{
	return (Subject){CountVerdicts(cells), list_length(cells),
					 list_length(cells) >= list_length(findings->lead->decisive),
					 BaselineName(findings)};
}

static char *
ShareText(const Subject *subject, int count)
{
	const char *shown = subject->whole ? "" : " shown";

	if (count < subject->cases)
		return psprintf("%d of %d cases%s", count, subject->cases, shown);
	if (count > 2)
		return psprintf("all %d cases%s", count, shown);
	return psprintf("%s%s", count == 1 ? "the one case" : "both cases", shown);
}

/* The speedup of the most extreme of so many cells. */
static char *
ExtremeText(const StudyCell *cell, const char *if_several, int count)
{
	return psprintf("%s%sx%s", count > 1 ? if_several : "", RatioText(cell->speedup),
					TextIf(cell->doubts, " (warning: %s)", (char *) linitial(cell->doubts)));
}

/* A sentence that denies a difference must allow for one that is the pipeline's. */
static const char *
BeyondCycles(const Standings *s)
{
	if (s->pipeline && s->pipeline->speedup < 1 - TOLERATED_LOSS)
		return psprintf(" beyond a few cycles (%sx)", RatioText(s->pipeline->speedup));
	return s->pipeline ? " beyond a few cycles" : "";
}

/* The cases that are not decided, as the end of a sentence. */
static const char *
UndecidedText(const Standings *s, const char *conjunction)
{
	int open = s->counts[VERDICT_OPEN];
	double feared = Min(s->worst ? s->worst->speedup : 1, 1 - TOLERATED_LOSS);
	List *parts = NIL;

	if (open > 0)
		AddText(parts, "%s %s still open%s", Counted(open, "case"), open == 1 ? "is" : "are",
				TextIf(s->riskiest->speedup < feared, ", as low as about %sx",
					   RatioText(s->riskiest->speedup)));
	if (s->unjudged > 0)
		AddText(parts, "%d %s no verdict", s->unjudged, s->unjudged == 1 ? "has" : "have");
	return TextIf(parts, ", %s %s", conjunction, Joined(parts, ", and "));
}

static char *
GainText(const Subject *subject)
{
	int wins = subject->s.counts[VERDICT_FASTER];

	return psprintf("faster than %s in %s, by %s", subject->baseline, ShareText(subject, wins),
					ExtremeText(subject->s.best, "up to ", wins));
}

/* What follows the name of one candidate. */
static char *
CandidateText(const Subject *subject)
{
	const Standings *s = &subject->s;
	int losses = s->counts[VERDICT_SLOWER];
	const char *undecided = UndecidedText(s, s->best && s->worst ? "and" : "but");

	if (s->best && s->worst)
		return psprintf("is a trade: %s, but slower in %d, down to %s%s", GainText(subject), losses,
						ExtremeText(s->worst, "", losses), undecided);
	if (s->best && !*undecided && s->counts[VERDICT_FASTER] < subject->cases)
		return psprintf("is %s, and slower in none%s", GainText(subject), BeyondCycles(s));
	if (s->best)
		return psprintf("is %s%s", GainText(subject), undecided);
	if (s->worst)
		return psprintf(
			"is slower than %s in %s, down to %s%s", subject->baseline, ShareText(subject, losses),
			ExtremeText(s->worst, "", losses),
			TextIf(losses < subject->cases, ", and no gain was shown%s", BeyondCycles(s)));
	if (s->counts[VERDICT_EQUIVALENT] == subject->cases)
		return psprintf("is within %g%% of %s in %s", 100 * DEFAULT_MARGIN, subject->baseline,
						ShareText(subject, subject->cases));
	return psprintf("was not shown to differ from %s%s%s", subject->baseline, BeyondCycles(s),
					undecided);
}

/* What follows "No candidate", if none gains anywhere. */
static char *
NoGainText(const Subject *subject)
{
	const Standings *s = &subject->s;
	const char *undecided = UndecidedText(s, "but");

	if (s->counts[VERDICT_EQUIVALENT] == subject->cases)
		return psprintf("differs from %s by over %g%%", subject->baseline, 100 * DEFAULT_MARGIN);
	return psprintf("%s faster than %s%s%s", *undecided ? "was shown to be" : "is",
					subject->baseline, BeyondCycles(s), undecided);
}

/* What the intervals of some open cells rule out; NULL unless each has one. */
static char *
BoundsText(const List *cells)
{
	double low = 1;
	double high = 1;

	foreach_ptr (StudyCell, cell, cells)
	{
		if (!isfinite(cell->ci_low + cell->ci_high))
			return NULL;
		low = Min(low, cell->ci_low);
		high = Max(high, cell->ci_high);
	}
	return psprintf("it gains at most %s, and loses at most %s", Percent(high, true),
					Percent(low, true));
}

/*
 * What follows a candidate's name if its cells are all open, and yet plainly ahead or behind;
 * otherwise NULL.  It claims no verdict, but keeps a large difference from reading as none.
 */
static char *
PlainLeadText(const Findings *findings, const List *cells, bool ahead)
{
	double low = INFINITY;
	double high = 0;
	long long pairs = 0;
	long long agreeing = 0;

	foreach_ptr (StudyCell, cell, cells)
	{
		if (Finding(cell) != VERDICT_OPEN ||
			!((ahead ? cell->speedup : 1 / cell->speedup) > 1 + DEFAULT_MARGIN))
			return NULL;
		low = Min(low, cell->speedup);
		high = Max(high, cell->speedup);
		pairs += cell->pairs;
		agreeing += ahead ? cell->wins : cell->pairs - cell->wins;
	}
	if (pairs < PLAIN_PAIRS || (double) agreeing < PLAIN_SHARE * (double) pairs || !isfinite(high))
		return NULL;
	return psprintf("is %s %s in %lld of %lld pairs, at about %s%sx, but that is not yet a verdict",
					ahead ? "ahead of" : "behind", BaselineName(findings), agreeing, pairs,
					TextIf(strcmp(RatioText(low), RatioText(high)) != 0, "%sx to ", RatioText(low)),
					RatioText(high));
}

/* Any difference that was shown outranks this, lest the headline contradict its table. */
static bool
NothingCanMatter(const Findings *findings, const Standings *all)
{
	return findings->hardly_waits && all->best == NULL && all->worst == NULL;
}

static char *
AdviceText(const Findings *findings, const Standings *all, const List *own)
{
	const Candidate *lead = findings->lead;
	const char *where = lead && lead->in_server ? " under pgbench" : "";
	char *keep = psprintf("Keep the server's settings (%s)", BaselineName(findings));

	if (findings->hardly_waits && all->best == NULL)
		return psprintf("%s: this pgbench load hardly waits for a spinlock.", keep);
	if (lead == NULL)
		return psprintf("%s: no finalist has a verdict.", keep);
	if (findings->recommended)
	{
		Subject subject = SubjectOf(findings, own);
		double bound = lead->weakest->ci_low;

		return psprintf("Use %s:%s it is %s%s.", lead->name, where, GainText(&subject),
						TextIf(bound < 1, ", and loses at most %s in any", Percent(bound, true)));
	}
	if (lead->standings.best)
		return psprintf("%s:%s %s is faster by up to %s, but %s.", keep, where, lead->name,
						ExtremeText(lead->standings.best, "", 1), lead->objection);
	if (PlainLeadText(findings, own, true))
		return psprintf("%s for now:%s %s %s.", keep, where, lead->name,
						PlainLeadText(findings, own, true));
	if (all->counts[VERDICT_OPEN] == all->judged)
		return psprintf("%s: nothing was decided%s in the time.", keep, where);
	return psprintf("%s: no finalist was shown to beat them%s%s.", keep, where, BeyondCycles(all));
}

/* A sentence that does not begin with a name. */
static char *
Sentence(const char *opening, const char *text)
{
	return Capitalized(psprintf("%s%s.", opening, text));
}

/* "shown" has no baseline's cell, and of the lead at least those that stand out. */
char *
Headline(const Findings *findings, List *shown)
{
	const Candidate *lead = findings->lead;
	const char *opening = lead && lead->in_server ? "Under pgbench, " : "";
	List *decisive = DecisiveCells(findings->cells);
	Standings all = CountVerdicts(decisive);
	int judged = list_length(GroupCells(JudgedCells(decisive), BY_CANDIDATE));
	int in_table;
	List *own = NIL;
	Subject subject;
	char *plain;

	shown = *opening ? RealLoadCells(shown) : shown;
	in_table = list_length(GroupCells(shown, BY_CANDIDATE));
	foreach_ptr (StudyCell, cell, shown)
		if (cell->candidate == lead)
			own = lappend(own, cell);

	if (findings->tuning)
		return AdviceText(findings, &all, own);
	if (NothingCanMatter(findings, &all))
		return "This pgbench load hardly waits for a spinlock, so no strategy can matter to it.";
	if (lead == NULL)
		return all.unjudged > 0 ? NoVerdictText(findings) :
								  "There is nothing to compare: only one candidate was run.";

	plain = all.best ? NULL : PlainLeadText(findings, own, true);
	if (plain == NULL && all.counts[VERDICT_OPEN] == all.judged)
		plain = PlainLeadText(findings, own, false);
	if (plain)
		return psprintf("%s%s %s.", opening, lead->name, plain);
	if (all.counts[VERDICT_OPEN] == all.judged)
	{
		/* Whoever posts a patch can use a bound, even if there is no verdict. */
		char *bounds = lead->in_server && list_length(own) == all.judged ? BoundsText(own) : NULL;

		if (bounds)
			return psprintf("%s%s was not shown to differ from %s: %s.", opening, lead->name,
							BaselineName(findings), bounds);
		return Sentence(
			opening,
			psprintf(
				"nothing is decided: these runs show neither a gain over %s, nor that there is none",
				BaselineName(findings)));
	}

	if (all.best == NULL && in_table > 1)
	{
		subject = SubjectOf(findings, shown);
		if (in_table < judged)
			return Sentence(opening, psprintf("none of the best %d candidates %s", in_table,
											  NoGainText(&subject)));
		return Sentence(opening, psprintf("no candidate %s", NoGainText(&subject)));
	}

	subject = SubjectOf(findings, own);
	return psprintf("%s%s%s %s.", opening, lead->name,
					TextIf(all.best == NULL && judged > 1, ", the best of %d candidates,", judged),
					CandidateText(&subject));
}

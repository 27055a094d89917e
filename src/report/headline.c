/*-------------------------------------------------------------------------
 *
 * headline.c
 *	  The one sentence that a brief opens with.
 *
 * A win is never named without the losses of the same candidate, and an open verdict
 * is never taken for a no.  Where pgbench has given a verdict, it is about pgbench alone.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "facts/machine.h"
#include "stats/tolerance.h"
#include "report/report.h"

/* An undecided lead is plain if at least so many pairs, and this share of them, agree. */
#define PLAIN_PAIRS 4
#define PLAIN_SHARE 0.9

/* Some cells, and how they stand. */
typedef struct Subject
{
	const Findings *findings;
	Standings s;
	int cases;
	const char *baseline;
	const Cell *first; /* with a verdict */
} Subject;

static Subject
SubjectOf(const Findings *findings, const List *cells)
{
	Standings s = CountVerdicts(cells);

	return (Subject){findings, s, s.judged + s.unjudged, BaselineName(findings),
					 linitial(JudgedCells(cells))};
}

/* Say in how many of the cases something holds.  If there is only one, name it. */
static char *
CasesText(const Subject *subject, int count)
{
	if (subject->cases == 1)
		return CasePhrase(subject->findings, subject->first);
	if (count < subject->cases)
		return psprintf("in %d of %d cases", count, subject->cases);
	return count > 2 ? psprintf("in all %d cases", count) : "in both cases";
}

/* Name the first warning that weakens a verdict; NULL if there is none. */
static char *
WarningText(const Findings *findings, const Cell *cell)
{
	if (!cell->doubts)
		return NULL;
	return psprintf("warning: %s", (char *) linitial(NameWarnings(findings, cell->doubts)));
}

/* Write "2.00x as fast as postgres with 2 workers", and any warning. */
static char *
AsFastText(const Findings *findings, const Cell *cell)
{
	char *warning = WarningText(findings, cell);

	return psprintf("%sx as fast as %s %s%s", RatioText(cell->test.speedup), BaselineName(findings),
					CasePhrase(findings, cell), TextIf(warning, " (%s)", warning));
}

/* Give a speedup in parentheses, with its case if there are several, and any warning. */
static char *
SpeedupText(const Subject *subject, const char *opening, const Cell *cell)
{
	char *warning = WarningText(subject->findings, cell);

	return psprintf("(%s%sx%s%s)", opening, RatioText(cell->test.speedup),
					TextIf(subject->cases > 1, " %s", CasePhrase(subject->findings, cell)),
					TextIf(warning, "; %s", warning));
}

/* Qualify a sentence that denies a difference, if there is a negligible one. */
static const char *
BeyondCycles(const Standings *s)
{
	if (s->pipeline == NULL)
		return "";
	return psprintf(", apart from a negligible difference with 1 worker%s",
					TextIf(s->pipeline->test.speedup < 1 - TOLERATED_LOSS, " (%sx)",
						   RatioText(s->pipeline->test.speedup)));
}

/* End a sentence with the cases that are not decided. */
static const char *
UndecidedText(const Standings *s, const char *conjunction)
{
	int open = s->counts[VERDICT_OPEN];
	double feared = Min(s->worst ? s->worst->test.speedup : 1, 1 - TOLERATED_LOSS);
	List *parts = NIL;

	if (open > 0)
		AddText(parts, "%s %s inconclusive%s", Counted(open, "case"), open == 1 ? "is" : "are",
				TextIf(s->riskiest->test.speedup < feared, " (as low as about %sx)",
					   RatioText(s->riskiest->test.speedup)));
	if (s->unjudged > 0)
		AddText(parts, "%s %s no verdict", Counted(s->unjudged, "case"),
				s->unjudged == 1 ? "has" : "have");
	return TextIf(parts, ", %s %s", conjunction, Joined(parts, ", and "));
}

static char *
GainText(const Subject *subject)
{
	int wins = subject->s.counts[VERDICT_FASTER];

	if (subject->cases == 1)
		return AsFastText(subject->findings, subject->s.best);
	return psprintf("faster than %s %s %s", subject->baseline, CasesText(subject, wins),
					SpeedupText(subject, wins > 1 ? "up to " : "", subject->s.best));
}

/* Return what follows the name of one candidate. */
static char *
CandidateText(const Subject *subject)
{
	const Standings *s = &subject->s;
	int losses = s->counts[VERDICT_SLOWER];
	const char *undecided = UndecidedText(s, s->best && s->worst ? "and" : "but");
	const char *loss =
		s->worst ? SpeedupText(subject, losses > 1 ? "down to " : "", s->worst) : NULL;

	if (s->best && s->worst)
		return psprintf("is a trade-off: %s, but slower in %d %s%s", GainText(subject), losses,
						loss, undecided);
	if (s->best && !*undecided && s->counts[VERDICT_FASTER] < subject->cases)
		return psprintf("is %s, and slower in none%s", GainText(subject), BeyondCycles(s));
	if (s->best)
		return psprintf("is %s%s", GainText(subject), undecided);
	if (s->worst)
		return psprintf(
			"is slower than %s %s %s%s", subject->baseline, CasesText(subject, losses), loss,
			TextIf(losses < subject->cases, ", and no gain was shown%s", BeyondCycles(s)));
	if (s->counts[VERDICT_EQUIVALENT] == subject->cases)
		return psprintf("is within %g%% of %s %s", 100 * DEFAULT_MARGIN, subject->baseline,
						CasesText(subject, subject->cases));
	return psprintf("was not shown to differ from %s%s%s", subject->baseline, BeyondCycles(s),
					undecided);
}

/* Return what follows "No candidate", if none gains anywhere. */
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

/* Say what the intervals of some open cells rule out; NULL unless each has one. */
static char *
BoundsText(const List *cells)
{
	double low = 1;
	double high = 1;

	foreach_ptr (Cell, cell, cells)
	{
		if (!isfinite(cell->test.low + cell->test.high))
			return NULL;
		low = Min(low, cell->test.low);
		high = Max(high, cell->test.high);
	}
	return psprintf("it gains at most %s, and loses at most %s", Percent(high, true),
					Percent(low, true));
}

/*
 * Return what follows a candidate's name if its cells are all open, and yet plainly ahead or
 * behind; otherwise NULL.  It claims no verdict, but keeps a large difference from reading as none.
 */
static char *
PlainLeadText(const Findings *findings, const List *cells, bool ahead)
{
	double low = INFINITY;
	double high = 0;
	long long pairs = 0;
	long long agreeing = 0;

	foreach_ptr (Cell, cell, cells)
	{
		if (Finding(cell) != VERDICT_OPEN ||
			!((ahead ? cell->test.speedup : 1 / cell->test.speedup) > 1 + DEFAULT_MARGIN))
			return NULL;
		low = Min(low, cell->test.speedup);
		high = Max(high, cell->test.speedup);
		pairs += cell->test.pairs;
		agreeing += ahead ? cell->test.wins : cell->test.pairs - cell->test.wins;
	}
	if (pairs < PLAIN_PAIRS || (double) agreeing < PLAIN_SHARE * (double) pairs || !isfinite(high))
		return NULL;
	return psprintf(
		"is %s %s in %lld of %lld pairs of runs, at about %s%sx, but that is not yet a verdict",
		ahead ? "ahead of" : "behind", BaselineName(findings), agreeing, pairs,
		TextIf(strcmp(RatioText(low), RatioText(high)) != 0, "%sx to ", RatioText(low)),
		RatioText(high));
}

/* Say under which loads, and on what machine, a candidate has been measured. */
static char *
ScopeText(const Candidate *candidate)
{
	const Cell *first = linitial(candidate->decisive);
	const char *model = FactOr(first->machine->facts, "cpu_model", NULL);

	return psprintf("under %s on %s",
					candidate->in_server ? BatchTitle(first->batch) : "the microbenchmark",
					model ? psprintf("%s with %s", model, Counted(first->machine->cpus, "CPU")) :
							"this machine");
}

/* End a sentence with the most that the recommended one may lose. */
static char *
LossesText(const Candidate *candidate)
{
	const Cell *check = WeakestCell(candidate->checks);
	double bound = candidate->weakest->test.low;

	return psprintf(
		"%s%s", TextIf(bound < 1, ", and loses at most %s in any case", Percent(bound, true)),
		TextIf(check, "; on select-only and tpcb-like it loses %s",
			   check->test.low < 1 ? psprintf("at most %s", Percent(check->test.low, true)) :
									 "nothing"));
}

static char *
AdviceText(const Findings *findings, const Standings *all, const List *own)
{
	const Candidate *lead = findings->lead;
	const char *where = lead && lead->in_server ? " under pgbench" : "";
	char *keep = psprintf("Keep the server's settings (%s)", BaselineName(findings));

	if (findings->hardly_waits_for && all->best == NULL)
		return psprintf("%s: this pgbench load hardly waits for %s.", keep,
						findings->hardly_waits_for);
	if (lead == NULL)
		return psprintf("%s: no finalist has a verdict.", keep);
	if (findings->recommended)
	{
		Subject subject = SubjectOf(findings, own);

		return psprintf("Use %s: %s, it is %s%s.", lead->name, ScopeText(lead), GainText(&subject),
						LossesText(lead));
	}
	if (lead->standings.best)
		return psprintf("%s:%s %s is %s, but %s.", keep, where, lead->name,
						AsFastText(findings, lead->standings.best), lead->objection);
	if (PlainLeadText(findings, own, true))
		return psprintf("%s for now:%s %s %s.", keep, where, lead->name,
						PlainLeadText(findings, own, true));
	if (all->counts[VERDICT_OPEN] == all->judged)
		return psprintf("%s: every comparison%s was inconclusive in the time given.", keep, where);
	return psprintf("%s: no finalist was shown to beat them%s%s.", keep, where, BeyondCycles(all));
}

/* Return the headline of runs that are no search, and that have a lead, without its full stop. */
static char *
ComparisonText(const Findings *findings, const Standings *all)
{
	const Candidate *lead = findings->lead;
	const char *opening = lead->in_server ? "under pgbench, " : "";
	bool all_open = all->counts[VERDICT_OPEN] == all->judged;
	bool several = (Differences(JudgedCells(findings->decisive)) & BY_CANDIDATE) != 0;
	Subject subject =
		SubjectOf(findings, all->best == NULL && several ? findings->decisive : lead->decisive);
	char *said = all->best ? NULL : PlainLeadText(findings, lead->decisive, true);

	if (said == NULL && all_open)
		said = PlainLeadText(findings, lead->decisive, false);

	/* Whoever posts a patch can use a bound, even if there is no verdict. */
	if (said == NULL && all_open && lead->in_server && !several && BoundsText(lead->decisive))
		said = psprintf("was not shown to differ from %s: %s", subject.baseline,
						BoundsText(lead->decisive));
	if (said == NULL && all_open)
		return Capitalized(psprintf(
			"%sthe result is inconclusive: these runs show neither a gain over %s, nor that there is none",
			opening, subject.baseline));
	if (said == NULL && all->best == NULL && several)
		return Capitalized(psprintf("%sno candidate %s", opening, NoGainText(&subject)));
	return psprintf("%s%s %s", Capitalized(opening), lead->name,
					said ? said : CandidateText(&subject));
}

char *
Headline(const Findings *findings)
{
	Standings all = CountVerdicts(findings->decisive);

	if (findings->tuning)
		return AdviceText(findings, &all, findings->lead ? findings->lead->decisive : NIL);

	/* Any difference that was shown outranks this, lest the headline contradict its table. */
	if (findings->hardly_waits_for && all.best == NULL && all.worst == NULL)
		return psprintf("This pgbench load hardly waits for %s, so no strategy can matter to it.",
						findings->hardly_waits_for);
	if (findings->lead)
		return psprintf("%s.", ComparisonText(findings, &all));
	return all.unjudged > 0 ? NoVerdictText(findings) :
							  "There is nothing to compare: only one candidate was run.";
}

/*-------------------------------------------------------------------------
 *
 * headline.c
 *	  The one sentence that a brief opens with.
 *
 * A win is never named without the losses of the same candidate, and an inconclusive verdict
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

/* Some results, and how they stand. */
typedef struct Subject
{
	const Findings *findings;
	Standings s;
	int cases;
	const char *baseline;
	const CaseResult *first; /* with a verdict */
} Subject;

static Subject
SubjectOf(const Findings *findings, const List *results)
{
	Standings s = CountVerdicts(results);

	return (Subject){findings, s, s.judged + s.unjudged, BaselineName(findings),
					 linitial(JudgedResults(results))};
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
WarningText(const Findings *findings, const CaseResult *result)
{
	if (!result->doubts)
		return NULL;
	return psprintf("warning: %s", (char *) linitial(NameWarnings(findings, result->doubts)));
}

/* Write "2.00x as fast as postgres with 2 workers", and any warning. */
static char *
AsFastText(const Findings *findings, const CaseResult *result)
{
	char *warning = WarningText(findings, result);

	return psprintf("%sx as fast as %s %s%s", RatioText(result->test.speedup),
					BaselineName(findings), CasePhrase(findings, result),
					TextIf(warning, " (%s)", warning));
}

/* Give a speedup in parentheses, with its case if there are several, and any warning. */
static char *
SpeedupText(const Subject *subject, const char *opening, const CaseResult *result)
{
	char *warning = WarningText(subject->findings, result);

	return psprintf("(%s%sx%s%s)", opening, RatioText(result->test.speedup),
					TextIf(subject->cases > 1, " %s", CasePhrase(subject->findings, result)),
					TextIf(warning, "; %s", warning));
}

/* Qualify a sentence that denies a difference, if there is a negligible one. */
static const char *
NegligibleText(const Standings *s)
{
	if (s->negligible == NULL)
		return "";
	return psprintf(", apart from a negligible difference with 1 worker%s",
					TextIf(s->negligible->test.speedup < 1 - TOLERATED_LOSS, " (%sx)",
						   RatioText(s->negligible->test.speedup)));
}

/* End a sentence with the cases that are not decided. */
static const char *
UndecidedText(const Standings *s, const char *conjunction)
{
	int inconclusive = s->counts[VERDICT_INCONCLUSIVE];
	double feared = Min(s->worst ? s->worst->test.speedup : 1, 1 - TOLERATED_LOSS);
	List *parts = NIL;

	if (inconclusive > 0)
		AddText(parts, "%s %s inconclusive%s", Counted(inconclusive, "case"),
				inconclusive == 1 ? "is" : "are",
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
		return psprintf("is %s, and slower in none%s", GainText(subject), NegligibleText(s));
	if (s->best)
		return psprintf("is %s%s", GainText(subject), undecided);
	if (s->worst)
		return psprintf(
			"is slower than %s %s %s%s", subject->baseline, CasesText(subject, losses), loss,
			TextIf(losses < subject->cases, ", and no gain was shown%s", NegligibleText(s)));
	if (s->counts[VERDICT_EQUIVALENT] == subject->cases)
		return psprintf("is within %g%% of %s %s", 100 * DEFAULT_MARGIN, subject->baseline,
						CasesText(subject, subject->cases));
	return psprintf("was not shown to differ from %s%s%s", subject->baseline, NegligibleText(s),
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
					subject->baseline, NegligibleText(s), undecided);
}

/* Say what the intervals of some inconclusive results rule out; NULL unless each has one. */
static char *
BoundsText(const List *results)
{
	double low = 1;
	double high = 1;

	foreach_ptr (CaseResult, result, results)
	{
		if (!isfinite(result->test.low + result->test.high))
			return NULL;
		low = Min(low, result->test.low);
		high = Max(high, result->test.high);
	}
	return psprintf("it gains at most %s, and loses at most %s", Percent(high, true),
					Percent(low, true));
}

/*
 * Return what follows a candidate's name if its results are all inconclusive, and yet plainly ahead
 * or behind; otherwise NULL.  It claims no verdict, but keeps a large difference from reading as
 * none.
 */
static char *
PlainLeadText(const Findings *findings, const List *results, bool ahead)
{
	double low = INFINITY;
	double high = 0;
	long long pairs = 0;
	long long agreeing = 0;

	foreach_ptr (CaseResult, result, results)
	{
		if (EffectiveVerdict(result) != VERDICT_INCONCLUSIVE ||
			!((ahead ? result->test.speedup : 1 / result->test.speedup) > 1 + DEFAULT_MARGIN))
			return NULL;
		low = Min(low, result->test.speedup);
		high = Max(high, result->test.speedup);
		pairs += result->test.pairs;
		agreeing += ahead ? result->test.wins : result->test.pairs - result->test.wins;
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
	const CaseResult *first = linitial(candidate->decisive);
	const char *model = FactOr(first->machine->facts, "cpu_model", NULL);

	return psprintf("under %s on %s",
					candidate->under_pgbench ? BatchTitle(first->batch) : "the microbenchmark",
					model ? psprintf("%s with %s", model, Counted(first->machine->cpus, "CPU")) :
							"this machine");
}

/* End a sentence with the most that the recommended one may lose. */
static char *
LossesText(const Candidate *candidate)
{
	const CaseResult *check = WeakestResult(candidate->checks);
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
	const char *where = lead && lead->under_pgbench ? " under pgbench" : "";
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
	if (all->counts[VERDICT_INCONCLUSIVE] == all->judged)
		return psprintf("%s: every comparison%s was inconclusive in the time given.", keep, where);
	return psprintf("%s: no finalist was shown to beat them%s%s.", keep, where,
					NegligibleText(all));
}

/* Return the headline of runs that are no search, and that have a lead, without its full stop. */
static char *
ComparisonText(const Findings *findings, const Standings *all)
{
	const Candidate *lead = findings->lead;
	const char *opening = lead->under_pgbench ? "under pgbench, " : "";
	bool all_inconclusive = all->counts[VERDICT_INCONCLUSIVE] == all->judged;
	bool several = (Differences(JudgedResults(findings->decisive)) & BY_CANDIDATE) != 0;
	Subject subject =
		SubjectOf(findings, all->best == NULL && several ? findings->decisive : lead->decisive);
	char *said = all->best ? NULL : PlainLeadText(findings, lead->decisive, true);

	if (said == NULL && all_inconclusive)
		said = PlainLeadText(findings, lead->decisive, false);

	/* Whoever posts a patch can use a bound, even if there is no verdict. */
	if (said == NULL && all_inconclusive && lead->under_pgbench && !several &&
		BoundsText(lead->decisive))
		said = psprintf("was not shown to differ from %s: %s", subject.baseline,
						BoundsText(lead->decisive));
	if (said == NULL && all_inconclusive)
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

/*-------------------------------------------------------------------------
 *
 * headline.c
 *	  The one sentence that a brief opens with.
 *
 * A win is never named without the losses or the material costs of the same candidate, and an
 * inconclusive verdict is never taken to mean that there is no difference.  If pgbench has given a
 * verdict, the headline is about pgbench alone.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "facts/machine.h"
#include "report/model/checks.h"
#include "report/model/costs.h"
#include "report/model/findings.h"
#include "report/model/ranking.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/words.h"
#include "report/sections/builds.h"
#include "report/sections/cautions.h"
#include "report/sections/checks.h"
#include "report/sections/costs.h"
#include "report/sections/headline.h"
#include "report/sections/long_runs.h"
#include "report/sections/phrases.h"
#include "report/sections/waits.h"
#include "stats/tolerance.h"

/* An inconclusive difference is still told if there are so many pairs, and this share agree. */
#define PLAIN_PAIRS 4
#define PLAIN_SHARE 0.9

/* The results that a sentence is about. */
typedef struct Subject
{
	const Findings *findings;
	Standings standings;
	int cases;
	const char *baseline;
	const CaseResult *first; /* with a verdict */
} Subject;

static Subject
SubjectOf(const Findings *findings, const List *results)
{
	Subject subject = {.findings = findings, .standings = CountVerdicts(results)};

	subject.cases = subject.standings.judged + subject.standings.unjudged;
	subject.baseline = BaselineName(findings);
	subject.first = linitial(JudgedResults(results));
	return subject;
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

/* Name the first warning that weakens a verdict, with the age that it is for; NULL if there is
 * none. */
static char *
WarningText(const Findings *findings, const CaseResult *result)
{
	char *age = EqualAgeText(result);

	if (!result->doubts)
		return NULL;
	return psprintf("%swarning: %s", TextIf(age, "in the first %s; ", age),
					(char *) linitial(NameWarnings(findings, result->doubts)));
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
		AddText(parts, "%s %s inconclusive%s", Counted(inconclusive, "comparison"),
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
	int wins = subject->standings.counts[VERDICT_FASTER];

	if (subject->cases == 1)
		return AsFastText(subject->findings, subject->standings.best);
	return psprintf("faster than %s %s %s", subject->baseline, CasesText(subject, wins),
					SpeedupText(subject, wins > 1 ? "up to " : "", subject->standings.best));
}

/* Say what the lead's material costs are, as in ", but it is less fair"; empty if it has none. */
static const char *
LeadsCostsText(const Subject *subject)
{
	const Candidate *lead = subject->findings->lead;
	Costs costs = FindCosts(lead, lead->decisive);
	char *text = MaterialCostsText(&costs, subject->cases > 1);

	return TextIf(text, ", but it %s", text);
}

/* Return what follows the lead's name. */
static char *
CandidateText(const Subject *subject)
{
	const Standings *s = &subject->standings;
	int losses = s->counts[VERDICT_SLOWER];
	const char *costs = LeadsCostsText(subject);
	bool trade_off = s->best && (s->worst || *costs);
	const char *undecided = UndecidedText(s, trade_off ? "and" : "but");
	const char *loss =
		s->worst ? SpeedupText(subject, losses > 1 ? "down to " : "", s->worst) : NULL;

	if (s->best && s->worst)
		return psprintf("is a trade-off: %s, but slower in %d %s%s", GainText(subject), losses,
						loss, undecided);
	if (trade_off)
		return psprintf("is a trade-off: %s%s%s", GainText(subject), costs, undecided);
	if (s->best && !*undecided && s->counts[VERDICT_FASTER] < subject->cases)
		return psprintf("is %s, and slower in none%s", GainText(subject), NegligibleText(s));
	if (s->best)
		return psprintf("is %s%s", GainText(subject), undecided);
	if (s->worst)
		return psprintf(
			"is slower than %s %s %s%s", subject->baseline, CasesText(subject, losses), loss,
			TextIf(losses < subject->cases, ", and no gain was shown%s", NegligibleText(s)));
	if (s->counts[VERDICT_EQUIVALENT] == subject->cases)
		return psprintf("is within %g%% of %s %s%s", 100 * DEFAULT_MARGIN, subject->baseline,
						CasesText(subject, subject->cases), costs);
	return psprintf("was not shown to differ from %s%s%s", subject->baseline, NegligibleText(s),
					undecided);
}

/* Return what follows "No candidate", if none gains anywhere. */
static char *
NoGainText(const Subject *subject)
{
	const Standings *s = &subject->standings;
	const char *undecided = UndecidedText(s, "but");

	if (s->counts[VERDICT_EQUIVALENT] == subject->cases)
		return psprintf("differs from %s in speed by over %g%%", subject->baseline,
						100 * DEFAULT_MARGIN);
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
	return psprintf("it gains at most %s, and loses at most %s", BoundPercent(high, ROUND_UP),
					BoundPercent(low, ROUND_DOWN));
}

/*
 * Return what follows a candidate's name if all its results are inconclusive, and yet nearly all
 * pairs have it well ahead, or well behind; otherwise NULL.  This claims no verdict, but keeps a
 * large difference from reading as none.
 */
static char *
PlainLeadText(const Findings *findings, const List *results, bool ahead)
{
	double low = INFINITY;
	double high = 0;
	long long pairs = 0;
	long long agreeing = 0;
	bool is_range;

	foreach_ptr (CaseResult, result, results)
	{
		const Judgement *test = &result->test;
		double lead = ahead ? test->speedup : 1 / test->speedup;

		if (EffectiveVerdict(result) != VERDICT_INCONCLUSIVE || !(lead > 1 + DEFAULT_MARGIN))
			return NULL;
		low = Min(low, test->speedup);
		high = Max(high, test->speedup);
		pairs += test->pairs;
		agreeing += ahead ? test->wins : test->pairs - test->wins;
	}
	if (pairs < PLAIN_PAIRS || (double) agreeing < PLAIN_SHARE * (double) pairs || !isfinite(high))
		return NULL;

	is_range = strcmp(RatioText(low), RatioText(high)) != 0;
	return psprintf(
		"is %s %s in %lld of %lld pairs of runs, at about %s%sx, but that is not yet a verdict",
		ahead ? "ahead of" : "behind", BaselineName(findings), agreeing, pairs,
		TextIf(is_range, "%sx to ", RatioText(low)), RatioText(high));
}

/* Say under which load, and on what machine, a candidate has been measured. */
static char *
ScopeText(const Candidate *candidate)
{
	const CaseResult *first = linitial(candidate->decisive);
	const char *load = candidate->under_pgbench ? BatchTitle(first->batch) : "the microbenchmark";
	const char *model = FactOr(first->machine->facts, "cpu_model", NULL);

	if (model == NULL)
		return psprintf("under %s on this machine", load);
	return psprintf("under %s on %s with %s", load, model, Counted(first->machine->cpus, "CPU"));
}

/* End a sentence with the most that the recommended finalist may lose. */
static char *
LossesText(const Candidate *finalist)
{
	double bound = WeakestResult(finalist->results)->test.low;
	char *text =
		TextIf(bound < 1, ", and loses at most %s in any case", BoundPercent(bound, ROUND_DOWN));
	List *required = SelectChecks(finalist, true);
	List *others = SelectChecks(finalist, false);

	return psprintf("%s%s%s", text, TextIf(required, "; %s", PossibleLossText(required, "it")),
					TextIf(others, ", and %s", PossibleLossText(others, "it")));
}

/* Say why a finalist that gains somewhere is not recommended. */
static const char *
ObjectionText(const Findings *findings, Objection objection)
{
	const CaseResult *where = objection.where;

	switch (objection.kind)
	{
		case OBJECTION_NOT_A_LOCK:
			return "it is not a lock";
		case OBJECTION_SLOWER:
			return psprintf("it is only %sx as fast %s", RatioText(where->test.speedup),
							CasePhrase(findings, where));
		case OBJECTION_READERS_LOSE:
			return psprintf("its readers lose throughput (%s)", CaseName(findings, where));
		case OBJECTION_WRITERS_LOSE:
			return psprintf("its writers lose throughput (%s)", CaseName(findings, where));
		case OBJECTION_STARVES:
			return psprintf("it starves some workers (%s)", CaseName(findings, where));
		case OBJECTION_MAY_BE_SLOWER:
			return psprintf("a loss of over %.0f%% is not yet ruled out (%s)",
							100 * ToleratedLoss(where), CaseName(findings, where));
		case OBJECTION_CASES_MISSING:
			return "it was not run in every case";
		case OBJECTION_CHECKS_MISSING:
			return psprintf("it has not been checked on %s",
							Enumerated(MissingChecks(findings->lead, false), 3));
		case OBJECTION_HARDLY_WAITS:
			return psprintf("that may be chance, since the load hardly waits for %s",
							ChangedKindsText(findings));
		case OBJECTION_NONE:
			break;
	}
	elog(ERROR, "a finalist was turned down without an objection");
}

/* Return the headline of a search. */
static char *
SearchText(const Findings *findings, const Standings *all)
{
	const Candidate *lead = findings->lead;
	const char *where = lead && lead->under_pgbench ? " under pgbench" : "";
	char *keep = psprintf("Keep the server's settings (%s)", BaselineName(findings));
	char *ahead;

	if (findings->hardly_waits && all->best == NULL)
		return psprintf("%s: this pgbench load hardly waits for %s.", keep,
						ChangedKindsText(findings));
	if (lead == NULL)
		return psprintf("%s: no finalist has a verdict.", keep);
	if (findings->recommended)
	{
		Subject subject = SubjectOf(findings, lead->decisive);

		return psprintf("Use %s: %s, it is %s%s%s.", lead->name, ScopeText(lead),
						GainText(&subject), LeadsCostsText(&subject), LossesText(lead));
	}
	if (lead->standings.best)
		return psprintf("%s:%s %s is %s, but %s.", keep, where, lead->name,
						AsFastText(findings, lead->standings.best),
						ObjectionText(findings, lead->objection));

	ahead = PlainLeadText(findings, lead->decisive, true);
	if (ahead)
		return psprintf("%s for now:%s %s %s.", keep, where, lead->name, ahead);
	if (all->counts[VERDICT_INCONCLUSIVE] == all->judged)
		return psprintf("%s: every comparison%s was inconclusive in the time given.", keep, where);
	return psprintf("%s: no finalist was shown to beat them%s%s.", keep, where,
					NegligibleText(all));
}

/* Return what follows the lead's name if every verdict is inconclusive; NULL if nothing can. */
static char *
InconclusiveText(const Findings *findings, bool several)
{
	const Candidate *lead = findings->lead;
	char *behind = PlainLeadText(findings, lead->decisive, false);
	char *bounds = BoundsText(lead->decisive);

	if (behind)
		return behind;

	/* Whoever posts a patch can use a bound, even if there is no verdict. */
	if (lead->under_pgbench && !several && bounds)
		return psprintf("was not shown to differ from %s: %s", BaselineName(findings), bounds);
	return NULL;
}

/* Return the headline of a comparison that has a lead. */
static char *
ComparisonText(const Findings *findings, const Standings *all)
{
	const Candidate *lead = findings->lead;
	const char *opening = lead->under_pgbench ? "under pgbench, " : "";
	bool several = (Differences(JudgedResults(findings->decisive)) & BY_CANDIDATE) != 0;
	char *said = all->best ? NULL : PlainLeadText(findings, lead->decisive, true);

	if (said == NULL && all->counts[VERDICT_INCONCLUSIVE] == all->judged)
	{
		said = InconclusiveText(findings, several);
		if (said == NULL)
			return Capitalized(psprintf(
				"%sthe result is inconclusive: these runs show neither a gain over %s, nor that there is none.",
				opening, BaselineName(findings)));
	}
	if (said == NULL && all->best == NULL && several)
	{
		Subject everybody = SubjectOf(findings, findings->decisive);

		return Capitalized(psprintf("%sno candidate %s.", opening, NoGainText(&everybody)));
	}
	if (said == NULL)
	{
		Subject subject = SubjectOf(findings, lead->decisive);

		said = CandidateText(&subject);
	}
	return psprintf("%s%s %s.", Capitalized(opening), DescribedName(findings, lead), said);
}

/* Return the headline of a comparison, apart from its checks. */
static char *
MainText(const Findings *findings, Standings all)
{
	/* A difference that was shown comes first, or the headline would contradict its table. */
	if (findings->hardly_waits && all.best == NULL && all.worst == NULL)
		return psprintf("This pgbench load hardly waits for %s, so no strategy can matter to it.",
						ChangedKindsText(findings));
	if (findings->lead)
		return ComparisonText(findings, &all);
	if (all.unjudged > 0)
		return NoVerdictText(findings);
	return "There is nothing to compare: only one candidate was run.";
}

char *
Headline(const Findings *findings)
{
	Standings all = CountVerdicts(findings->decisive);
	char *sentence;
	char *checks;

	if (findings->tuning)
		return SearchText(findings, &all);

	sentence = MainText(findings, all);
	checks = ChecksText(findings);
	if (checks == NULL)
		return sentence;
	return psprintf("%.*s; %s.", (int) strlen(sentence) - 1, sentence, checks);
}

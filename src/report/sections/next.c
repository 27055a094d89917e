/*-------------------------------------------------------------------------
 *
 * next.c
 *	  Says what to do next: confirm a gain, make it a patch, or measure for longer.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "options/parser.h"
#include "options/waiting.h"
#include "report/model/checks.h"
#include "report/model/findings.h"
#include "report/model/ranking.h"
#include "report/model/record.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/model/waits.h"
#include "report/render/words.h"
#include "report/sections/next.h"
#include "report/sections/waits.h"
#include "shared/median.h"

/* We aim to decide this share of the inconclusive verdicts, to get over half even with bad luck.
 */
#define MOST_VERDICTS 0.7

/* An experiment also spends time between its runs, and on cases that it does not decide. */
#define TIME_FACTOR 1.5

/* Under pgbench, time also goes to the start of each slice, and to restarts of the server. */
#define SLICE_FACTOR 1.6

/* For each run of a build, its server is started. */
#define BUILD_START_SECONDS 0.25

/* A strategy's lines are this wide in a command, which leaves room for the rest of it. */
#define STRATEGY_WIDTH 30

#define NO_PREDICTION "The microbenchmark does not predict a server."

/* Guess how long a result's runs took, with all that goes with them. */
static double
SecondsTaken(const CaseResult *result)
{
	double seconds = result->summary.seconds;
	int runs = list_length(result->summary.runs);

	if (result->batch->under_pgbench)
		seconds *= SLICE_FACTOR;
	if (result->summary.first.kind == TRIAL_BUILD)
		seconds += BUILD_START_SECONDS * runs;

	/* Strategies share their server's warm-up, so for them this is too much. */
	return seconds + fmax(NumberOf(Member(result->item, "rounds"), "warm_up_seconds"), 0) * runs;
}

/*
 * Guess how many seconds an experiment would take that decides most of the inconclusive
 * comparisons.  The result is not finite if there is no telling.  Such an experiment makes all
 * these runs again, and then more for each inconclusive case.  The schedule shares out its time
 * evenly, so no case gets more than the slowest of those that we aim to decide.
 */
static double
SecondsToDecide(const Findings *findings)
{
	double *lacking = palloc(list_length(findings->results) * sizeof(double));
	double seconds = 0;
	int inconclusive = 0;
	int slowest;

	foreach_ptr (CaseResult, result, findings->results)
	{
		double taken = SecondsTaken(result);
		double runs_lacking = 2 * result->summary.pairs_lacking;
		double more = runs_lacking * taken / list_length(result->summary.runs);

		seconds += taken;
		if (EffectiveVerdict(result) == VERDICT_INCONCLUSIVE)
			lacking[inconclusive++] = isnan(more) ? INFINITY : more;
	}

	qsort(lacking, inconclusive, sizeof(double), CompareDoubles);
	slowest = (int) ceil(MOST_VERDICTS * inconclusive) - 1;
	for (int i = 0; i < inconclusive; i++)
		seconds += lacking[Min(i, slowest)];
	return TIME_FACTOR * seconds;
}

/* Round a time limit up to a figure that claims no precision. */
static char *
TimeLimitText(double seconds)
{
	if (seconds > 90)
		return psprintf("%.0fmin", ceil(seconds / 60));
	if (seconds > 10)
		return psprintf("%.0fs", 10 * ceil(seconds / 10));
	return psprintf("%.0fs", ceil(seconds));
}

/* Say how to decide the inconclusive verdicts; NULL if there are none that are worth it. */
char *
HowToDecide(const Findings *findings)
{
	const CaseResult *inconclusive = CountVerdicts(findings->results).riskiest;
	double seconds = SecondsToDecide(findings);
	bool from_command = Member(findings->record, "places") != NULL;

	if (inconclusive == NULL || findings->hardly_waits)
		return NULL;
	if (isnan(inconclusive->test.low) && !inconclusive->batch->under_pgbench)
		return "To get verdicts, repeat it with more rounds.";

	/* A search, or several machines, have no one time limit that decides their verdicts. */
	if (findings->tuning || list_length(findings->machines) > 1 ||
		!(seconds > 0 && isfinite(seconds)))
		return "To decide more inconclusive verdicts, give it more time.";
	if (seconds > (double) MAX_DURATION / NS_PER_SEC)
		return "Deciding most inconclusive verdicts would take over an hour.";
	return psprintf("To decide most inconclusive verdicts, give it %s %s.",
					from_command ? "--time-limit" : "a time limit of", TimeLimitText(seconds));
}

/*
 * Quote a candidate's label for a shell, if it is a strategy that a server can wait by; otherwise
 * return NULL.  The label may be anybody's, so it must consist of harmless characters.
 */
static char *
QuotedStrategy(const Candidate *candidate)
{
	const char *text = candidate->key;
	const Preset *preset = PresetOf(text);
	List *options;

	if (preset == NULL || WaitingLock(preset) == NULL || strlen(text) > MAX_TEXT_BYTES ||
		text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_= ")] != '\0')
		return NULL;

	/* A server can apply the lock's own options, but not those of a workload. */
	options = list_delete_first(SplitText(text, ' '));
	foreach_ptr (char, option, options)
	{
		char *name = pnstrdup(option, strcspn(option, "="));

		if (OptionNamed(preset->lock->options, name) == NULL)
			return NULL;
	}
	return psprintf("'%s'", Joined(WrappedLines(text, STRATEGY_WIDTH), "\n    "));
}

/* Say how to have a real server judge what the microbenchmark has found. */
static Advice
HowToConfirm(const Findings *findings, const Candidate *winner)
{
	char *strategy;

	if (Member(findings->record, "comparison"))
		return (Advice){NO_PREDICTION " To measure a server, add --pgbench."};
	if (winner == NULL)
		return (Advice){NO_PREDICTION " To search with pgbench:", "spinstress tune --pgbench"};

	strategy = QuotedStrategy(winner);
	if (strategy == NULL)
		return (Advice){
			NO_PREDICTION
			" To confirm this, make the same change to a server's source by hand, and compare the builds:",
			"spinstress builds master/bin/pg_config patched/bin/pg_config --pgbench"};
	return (Advice){NO_PREDICTION " To confirm with pgbench:",
					psprintf("spinstress tune --pgbench --strategy %s", strategy)};
}

/* Say what to do about a candidate that has not passed its checks; NULL if nothing would help. */
static char *
HowToPassChecks(const Candidate *finalist)
{
	char *strategy = QuotedStrategy(finalist);

	if (!LosesInChecks(finalist))
		return psprintf("To narrow the checks' intervals, repeat it with a longer --time-limit%s.",
						TextIf(strategy, ", and --strategy %s", strategy));
	if (WaitsForLWLock(finalist->key))
		return "To spin for just the lock that gains, add only=NAME to the strategy.";
	return NULL;
}

/* Say what to do about a load that hardly waits for the kind of lock that was tried. */
static Advice
HowToFindWaits(const Findings *findings)
{
	const LockKind kinds[] = {LOCK_KIND_LWLOCK, LOCK_KIND_SPINLOCK};

	for (size_t i = 0; i < lengthof(kinds); i++)
		if (WaitsMuchFor(findings, kinds[i]))
			return (Advice){psprintf(
				"It does wait for %s. To try the strategies for that, leave out --strategy.",
				LockKindText(kinds[i]))};
	return (Advice){"To see what your own server waits for:", "spinstress trace"};
}

Advice
NextAdvice(const Findings *findings)
{
	const Candidate *lead = findings->lead;
	const Candidate *winner = findings->recommended;
	bool inconclusive = CountVerdicts(findings->decisive).riskiest != NULL;

	if (!findings->tuning && lead && lead->standings.best)
		winner = lead;

	/* A mail's reader has the patch already. */
	if (lead && Member(findings->record, "subject"))
		return (Advice){lead->under_pgbench ? NULL : NO_PREDICTION};
	if (findings->hardly_waits)
		return HowToFindWaits(findings);
	if (lead == NULL)
		return (Advice){NULL};
	if (findings->tuning ? lead->checks && winner == NULL : winner && LosesInChecks(winner))
		return (Advice){HowToPassChecks(lead)};
	if (lead->under_pgbench && winner && QuotedStrategy(winner) &&
		(findings->tuning || winner->standings.worst == NULL))
		return (Advice){"To make it a patch:",
						psprintf("spinstress patch %s --source DIR", QuotedStrategy(winner))};
	if (!lead->under_pgbench && (winner || !inconclusive))
		return HowToConfirm(findings, winner);
	if (inconclusive)
		return (Advice){HowToDecide(findings)};
	if (findings->tuning || Member(findings->record, "comparison"))
		return (Advice){NULL};
	return (Advice){"To search more widely, run tune in place of report, without --strategy."};
}

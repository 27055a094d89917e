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
#include "report/report.h"
#include "shared/median.h"

/* We aim at this share of the inconclusive verdicts, so as to get over half even with some bad
 * luck. */
#define MOST_VERDICTS 0.7

/* An experiment also spends time between its runs, and on verdicts that it does not decide. */
#define TIME_FACTOR 1.5

/* A run under pgbench also has its lead-ins, and its part in a restart of the server. */
#define SLICE_FACTOR 1.6

/* That of a build has a start and a warm-up to itself. */
#define BUILD_START_SECONDS 0.25

/* A strategy's lines are this wide in a command, which leaves room for the rest of it. */
#define STRATEGY_WIDTH 30

/*
 * Guess how many seconds an experiment would take that decides most of the verdicts that
 * are inconclusive here; not finite if there is no telling.  It makes all these runs again, and
 * then the schedule gives no verdict more than the dearest of that majority takes.
 */
static double
SecondsToDecide(const Findings *findings)
{
	double *lacking = palloc(list_length(findings->results) * sizeof(double));
	double seconds = 0;
	int inconclusive = 0;

	foreach_ptr (CaseResult, result, findings->results)
	{
		double runs = list_length(result->summary.runs);
		double taken = result->summary.seconds * (result->batch->under_pgbench ? SLICE_FACTOR : 1) +
					   (result->summary.first.kind == TRIAL_BUILD ? BUILD_START_SECONDS * runs : 0);

		/* A pair is two runs.  A time that is unknown counts as endless. */
		seconds += taken;
		if (EffectiveVerdict(result) == VERDICT_INCONCLUSIVE)
			lacking[inconclusive++] =
				fmin(2 * result->summary.pairs_lacking * taken / runs, INFINITY);
	}

	qsort(lacking, inconclusive, sizeof(double), CompareDoubles);
	for (int i = 0; i < inconclusive; i++)
		seconds += lacking[Min(i, (int) ceil(MOST_VERDICTS * inconclusive) - 1)];
	return TIME_FACTOR * seconds;
}

/* Say how to decide the inconclusive verdicts, if there are any that are worth it. */
char *
HowToDecide(const Findings *findings)
{
	const CaseResult *inconclusive = CountVerdicts(findings->results).riskiest;
	double seconds = SecondsToDecide(findings);

	if (inconclusive == NULL || findings->hardly_waits_for)
		return NULL;
	if (isnan(inconclusive->test.low) && !inconclusive->batch->under_pgbench)
		return "To get verdicts, repeat it with more rounds.";

	/* A search, or several machines, have no one time limit that decides their verdicts. */
	if (findings->tuning || list_length(findings->machines) > 1 ||
		!(seconds > 0 && isfinite(seconds)))
		return "To decide more of the inconclusive cases, give it more time.";
	if (seconds > (double) MAX_DURATION / NS_PER_SEC)
		return "Deciding most of the inconclusive cases would take over an hour.";
	return psprintf("To decide most of the inconclusive cases, give it %s %.0f%s.",
					Member(findings->record, "places") ? "--time-limit" : "a time limit of",
					seconds > 90 ? ceil(seconds / 60) :
					seconds > 10 ? 10 * ceil(seconds / 10) :
								   ceil(seconds),
					seconds > 90 ? "min" : "s");
}

/* Quote a candidate's label for a shell, if that is a way for a server to wait; otherwise NULL. */
static char *
QuotedStrategy(const Candidate *candidate)
{
	const char *text = candidate ? candidate->key : "";
	const Preset *preset = PresetOf(text);

	if (preset == NULL || WaitingLock(preset) == NULL || strlen(text) > MAX_TEXT_BYTES ||
		text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_= ")] != '\0')
		return NULL;
	foreach_ptr (char, option, list_delete_first(SplitText(text, ' ')))
		if (OptionNamed(preset->lock->options, pnstrdup(option, strcspn(option, "="))) == NULL)
			return NULL;
	return psprintf("'%s'", Joined(WrappedLines(text, STRATEGY_WIDTH), "\n    "));
}

/* Say how to have a real server judge what the microbenchmark has found. */
static char *
HowToConfirm(const Findings *findings, const Candidate *winner, char **command)
{
	char *strategy = QuotedStrategy(winner);

	if (Member(findings->record, "comparison"))
		return "The microbenchmark does not predict a server. To measure one, add --pgbench.";
	if (winner && strategy == NULL)
		*command = "  spinstress builds STOCK/pg_config PATCHED/pg_config --pgbench";
	else
		*command =
			psprintf("  spinstress tune --pgbench%s", TextIf(strategy, " --strategy %s", strategy));
	return winner ? "The microbenchmark does not predict a server. To confirm this in one:" :
					"The microbenchmark does not predict a server. To search in one:";
}

/* Say what to do about a finalist that has not passed its checks. */
static char *
HowToPassChecks(const Candidate *finalist)
{
	const CaseResult *weakest = WeakestResult(finalist->checks);
	char *strategy = QuotedStrategy(finalist);

	if (weakest->test.verdict == VERDICT_SLOWER)
		return WaitsForLWLock(finalist->key) ?
				   "To spin for just the lock that gains, add only=NAME to the strategy." :
				   NULL;
	return psprintf("To narrow the checks' intervals, repeat it with a longer --time-limit%s.",
					TextIf(strategy, ", and --strategy %s", strategy));
}

/* Say what to do next.  If that takes a command, the text is its purpose, and *command is set. */
char *
NextAdvice(const Findings *findings, char **command)
{
	const Candidate *lead = findings->lead;
	const Candidate *gains = lead && lead->standings.best ? lead : NULL;
	const Candidate *winner = findings->tuning ? findings->recommended : gains;
	bool inconclusive = CountVerdicts(findings->decisive).riskiest != NULL;

	/* A mail's reader has the patch already. */
	if (lead && Member(findings->record, "subject"))
		return lead->under_pgbench ? NULL : "The microbenchmark does not predict a server.";
	if (findings->hardly_waits_for && MuchWaitedFor(findings))
		return psprintf(
			"It does wait for %s. To try the strategies for that, leave out --strategy.",
			MuchWaitedFor(findings));
	if (findings->hardly_waits_for)
	{
		*command = "  spinstress trace";
		return "To see what your own server waits for:";
	}
	if (lead == NULL)
		return NULL;
	if (findings->tuning && lead->checks && winner == NULL)
		return HowToPassChecks(lead);
	if (lead->under_pgbench && winner && QuotedStrategy(winner) &&
		(findings->tuning || winner->standings.worst == NULL))
	{
		*command = psprintf("  spinstress patch %s --source DIR", QuotedStrategy(winner));
		return "To make it a patch:";
	}
	if (!lead->under_pgbench && (winner || !inconclusive))
		return HowToConfirm(findings, winner, command);
	if (inconclusive)
		return HowToDecide(findings);
	return findings->tuning || Member(findings->record, "comparison") ?
			   NULL :
			   "To search among more strategies, write tune in place of report.";
}

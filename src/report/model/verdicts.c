/*-------------------------------------------------------------------------
 *
 * verdicts.c
 *	  Qualifies each verdict by the warnings of its runs, and by the CPUs of its machine.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/findings.h"
#include "report/model/results.h"
#include "report/model/verdicts.h"

/* Return the kinds of warning that have this effect. */
WarningSet
WarningsWith(const Findings *findings, WarningEffect effect)
{
	WarningSet warnings = 0;

	foreach_ptr (WarningKind, kind, findings->kinds)
		if (kind->effect == effect)
			warnings |= kind->bit;
	return warnings;
}

/* Return the reason why a summary has no verdict. */
Unjudged
WhyUnjudged(const Summary *summary)
{
	if (summary->test.verdict != VERDICT_NONE || summary->is_baseline)
		return NOT_UNJUDGED;
	if (isnan(summary->first.round) || isnan(summary->first.candidate))
		return UNJUDGED_UNPAIRED;
	if (summary->first.baseline == NULL)
		return UNJUDGED_NO_BASELINE;
	if (summary->unmeasurable)
		return UNJUDGED_UNMEASURABLE;
	return summary->n == 0 ? UNJUDGED_NO_TIMES : UNJUDGED_NO_BASELINE_TIMES;
}

/* Return the faster of a summary and its baseline's; NULL if neither was shown to be. */
const Summary *
WinnerOf(const Summary *summary)
{
	if (summary->negligible)
		return NULL;
	if (summary->test.verdict == VERDICT_FASTER)
		return summary;
	return summary->test.verdict == VERDICT_SLOWER ? summary->base : NULL;
}

/* Was a candidate or its baseline faster while one of its workers ran alone? */
bool
WonAlone(const Summary *summary)
{
	const Summary *winner = WinnerOf(summary);
	const Summary *loser = winner == summary ? summary->base : summary;

	if (winner == NULL || !winner->ran_alone)
		return false;

	/* On a busy machine workers run alone under any strategy, for lack of a CPU. */
	return !(winner->disturbed && loser && loser->ran_alone);
}

/* Compare each worker count with the CPUs of its machine. */
static void
WeighCounts(Findings *findings, WarningSet crowding)
{
	bool unequal = false;

	foreach_ptr (CaseResult, result, findings->results)
	{
		Machine *machine = result->machine;

		unequal |= machine->cpus != FirstResult(findings->results)->machine->cpus;
		result->crowded = (result->summary.warnings & crowding) ||
						  (machine->cpus > 0 && result->workers > machine->cpus);
		if (!result->crowded && !result->batch->under_pgbench)
			machine->plotted_workers = Max(machine->plotted_workers, result->workers);
	}

	foreach_ptr (CaseResult, result, findings->results)
	{
		Machine *machine = result->machine;

		if (machine->plotted_workers <= 1)
			machine->plotted_workers = Max(machine->plotted_workers, result->workers);
		if (unequal && machine->cpus > 0 && result->workers > 1 &&
			result->workers % machine->cpus == 0)
			result->per_cpu = result->workers / machine->cpus;
	}
}

/*
 * Take a verdict away if the candidate or the baseline has lost updates anywhere.  A lock that once
 * lets two workers in is no lock, even under a workload that does not bring that out.
 */
static void
VoidIfBroken(CaseResult *result)
{
	bool baseline_broken = result->base && result->base->candidate->broken;

	if (result->test.verdict == VERDICT_NONE || !(result->candidate->broken || baseline_broken))
		return;
	result->test.verdict = VERDICT_NONE;
	result->summary.negligible = false;
	result->unjudged = result->candidate->broken ? UNJUDGED_BROKEN : UNJUDGED_BASELINE_BROKEN;
}

/*
 * Fill in each result's warnings and reason for having no verdict, and each candidate's
 * standings.
 */
void
WeighVerdicts(Findings *findings)
{
	WarningSet crowding = WarningsWith(findings, EFFECT_OVERSUBSCRIBED);
	WarningSet voiding = WarningsWith(findings, EFFECT_VOIDS);

	WeighCounts(findings, crowding);
	foreach_ptr (List, results, GroupTrials(findings->results, KEY_LABEL))
	{
		bool broken = false;

		foreach_ptr (CaseResult, result, results)
			broken |=
				fabs(result->summary.lost_updates) > 0 || (result->summary.warnings & voiding);
		foreach_ptr (CaseResult, result, results)
			result->candidate->broken = broken;
	}

	foreach_ptr (CaseResult, result, findings->results)
	{
		result->doubts =
			(result->summary.doubts | (result->base ? result->base->summary.doubts : 0)) &
			~crowding;
		result->unjudged = WhyUnjudged(&result->summary);
		VoidIfBroken(result);
	}

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		candidate->under_pgbench = JudgedResults(PgbenchResults(candidate->results)) != NIL;
		candidate->decisive = DecisiveResults(candidate->results);
		candidate->standings = CountVerdicts(candidate->decisive);
	}
	findings->decisive = DecisiveResults(findings->results);
}

/*-------------------------------------------------------------------------
 *
 * verdicts.c
 *	  Weighs each verdict by the warnings of its runs, and by the CPUs of its machine.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/findings.h"

/* Return the kinds of warning that have this effect. */
WarningSet
WarningsWith(const Findings *findings, WarningEffect effect)
{
	WarningSet warnings = 0;

	foreach_ptr (WarningKind, kind, findings->kinds)
		warnings |= kind->effect == effect ? kind->bit : 0;
	return warnings;
}

/* Say why a result has no verdict; NULL if it has one, or is the baseline's. */
const char *
WhyNoVerdict(const Summary *result)
{
	if (result->test.verdict != VERDICT_NONE || result->is_baseline)
		return NULL;
	if (isnan(result->first.round + result->first.candidate))
		return "its runs have no round and candidate to pair them by";
	if (result->first.baseline == NULL)
		return "its batch has no baseline";
	if (result->unmeasurable)
		return result->unmeasurable;
	return result->n == 0 ? "none of its runs has a time per operation" :
							"the baseline has no time per operation in any of its rounds";
}

/* Set each worker count against the CPUs of its machine. */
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
			machine->focus = Max(machine->focus, result->workers);
	}

	foreach_ptr (CaseResult, result, findings->results)
	{
		Machine *machine = result->machine;

		if (machine->focus <= 1)
			machine->focus = Max(machine->focus, result->workers);
		if (unequal && machine->cpus > 0 && result->workers > 1 &&
			result->workers % machine->cpus == 0)
			result->per_cpu = result->workers / machine->cpus;
	}
}

/*
 * Take a result's verdict away if either side has lost updates.  A lock that once lets two workers
 * in is no lock, even under a workload that does not bring that out.
 */
static void
VoidIfBroken(CaseResult *result)
{
	if (result->test.verdict == VERDICT_NONE ||
		!(result->candidate->broken || (result->base && result->base->candidate->broken)))
		return;
	result->test.verdict = VERDICT_NONE;
	result->summary.negligible = false;
	result->no_verdict =
		result->candidate->broken ? "it lost updates" : "the baseline lost updates";
}

/* Fill in what follows from the results. */
void
WeighVerdicts(Findings *findings)
{
	WarningSet crowding = WarningsWith(findings, EFFECT_CROWDED);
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
		result->no_verdict = WhyNoVerdict(&result->summary);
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

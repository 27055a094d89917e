/*-------------------------------------------------------------------------
 *
 * cautions.c
 *	  The cautions, which change a conclusion, and the notes, which only add to it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/findings.h"
#include "report/model/option_text.h"
#include "report/model/record.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/model/verdicts.h"
#include "report/render/words.h"
#include "report/sections/builds.h"
#include "report/sections/cautions.h"
#include "report/sections/costs.h"
#include "report/sections/long_runs.h"
#include "report/sections/phrases.h"
#include "report/sections/waits.h"
#include "shared/texts.h"

/* There is a caution if other work disturbed more than this share of all runs. */
#define DISTURBED_SHARE 0.1

/* A difference between two binaries of up to this ratio may come from where their code lies. */
#define LAYOUT_EFFECT 1.015

/* List what a reader must know before believing anything else. */
static List *
ListFaults(const Findings *findings)
{
	WarningSet disturbances = WarningsWith(findings, EFFECT_DISTURBED);
	List *broken = NIL;
	List *faults = NIL;
	int runs = 0;
	int disturbed = 0;
	bool pooled = false;

	foreach_ptr (Candidate, candidate, findings->candidates)
		if (candidate->broken)
			broken = lappend(broken, candidate->name);
	foreach_ptr (CaseResult, result, findings->results)
	{
		runs += list_length(result->summary.runs);
		disturbed += CountWarned(result->summary.runs, disturbances);
		pooled |= result->summary.shortest_ms < result->summary.longest_ms;
	}

	if (broken)
		AddText(faults, "%s lost updates, so it does not work as a lock.", Enumerated(broken, 3));
	if (NumberOf(findings->record, "complete") == 0)
		AddText(faults, "Runs were stopped early.");
	faults = list_concat(faults, ListBuildCautions(findings));
	foreach_ptr (WarningKind, kind, findings->kinds)
		if (kind->effect == EFFECT_BAD_BUILD)
			AddText(faults, "%s: %s.", Capitalized(kind->name), kind->example);
	if (disturbed > DISTURBED_SHARE * runs)
		AddText(faults, "Other work or a quota took CPU time from %d of %d runs.", disturbed, runs);
	if (pooled)
		AddText(faults, "Runs of different durations are pooled.");
	return faults;
}

/*
 * Explain the first result that has no verdict; NULL if all have one.  Its case is named if the
 * candidate has verdicts in other cases.
 */
char *
NoVerdictText(const Findings *findings)
{
	foreach_ptr (CaseResult, result, findings->results)
	{
		const Candidate *candidate = result->candidate;

		if (result->unjudged == NOT_UNJUDGED)
			continue;
		return psprintf("There is no verdict on %s%s: %s.", candidate->name,
						TextIf(candidate->standings.judged > 0, " in one case (%s)",
							   CaseName(findings, result)),
						UnjudgedText(result->unjudged, &result->summary));
	}
	return NULL;
}

/* Say in how many cases machines have different verdicts, with the widest gap as an example. */
char *
AgreementText(const Findings *findings, bool even_if_they_agree)
{
	const CaseResult *high = NULL;
	const CaseResult *low = NULL;
	List *decided = NIL;
	int shared = 0;
	int disputed = 0;

	foreach_ptr (CaseResult, result, findings->results)
		if (EffectiveVerdict(result) != VERDICT_NONE &&
			EffectiveVerdict(result) != VERDICT_INCONCLUSIVE)
			decided = lappend(decided, result);

	foreach_ptr (List, views, GroupResults(decided, BY_CANDIDATE | BY_BATCH | BY_LOAD))
	{
		const CaseResult *most = FindExtreme(views, true);
		const CaseResult *least = FindExtreme(views, false);

		shared += (Differences(views) & BY_MACHINE) != 0;
		if (most->test.verdict == least->test.verdict || most->machine == least->machine)
			continue;
		disputed++;
		if (high == NULL ||
			most->test.speedup / least->test.speedup > high->test.speedup / low->test.speedup)
		{
			high = most;
			low = least;
		}
	}

	if (high)
		return psprintf("The machines disagree in %d of the %s decided on more than one machine: "
						"%s (%s) is %sx on %s, but %sx on %s.",
						disputed, Counted(shared, "case"), high->candidate->name,
						ResultName(high, BY_BATCH | BY_LOAD), RatioText(high->test.speedup),
						high->machine->name, RatioText(low->test.speedup), low->machine->name);
	if (!even_if_they_agree)
		return NULL;
	if (shared == 0)
		return "No case is decided on more than one machine.";
	return psprintf("The machines agree in the %s decided on more than one machine.",
					Counted(shared, "case"));
}

/* Does this strategy read the lock even before its first attempt? */
static bool
AlwaysReadsFirst(const char *strategy)
{
	const Preset *preset = PresetOf(strategy);
	const char *test = OptionInText(strategy, "test");

	if (test == NULL && preset)
		test = OptionInText(preset->options, "test");
	return SameText(test, "always");
}

/* Did a candidate or its baseline have readers? */
static bool
EitherHasReaders(const CaseResult *result)
{
	return result->summary.first.has_readers ||
		   (result->base && result->base->summary.first.has_readers);
}

/* Say what a result's verdict does not cover, if anything. */
static const char *
LimitOfVerdict(const CaseResult *result)
{
	const Trial *run = &result->summary.first;

	if (run->kind == TRIAL_STRATEGY && AlwaysReadsFirst(run->strategy))
		return "Under pgbench the fast path is still the server's own, so test=always applied only to the attempts made while waiting.";
	if (run->kind == TRIAL_BUILD && (result->test.low > 1 || result->test.high < 1) &&
		fabs(log(result->test.speedup)) < log(LAYOUT_EFFECT))
		return "Between two binaries, a difference of about 1% may come from where the linker placed the code.";
	if (run->kind == TRIAL_MICROBENCHMARK && result->base && result->candidate->standings.best &&
		result->workers > 1 &&
		isnan(result->summary.longest_wait - result->base->summary.longest_wait))
		return "Waits were not timed, so the gain may come with longer waits. The option latency=on times them.";
	return NULL;
}

/* Say so if a figure of the headline was won while one worker ran alone; otherwise NULL. */
static char *
AloneText(const Findings *findings)
{
	const Standings *standings = findings->lead ? &findings->lead->standings : NULL;
	const CaseResult *result;
	const char *winner;

	if (standings && standings->best && WonAlone(&standings->best->summary))
	{
		result = standings->best;
		winner = result->candidate->name;
	}
	else if (standings && standings->worst && WonAlone(&standings->worst->summary))
	{
		result = standings->worst;
		winner = BaselineName(findings);
	}
	else
		return NULL;
	return psprintf("When %s won %s, one worker had the lock to itself for most of the time.",
					winner, CasePhrase(findings, result));
}

/* List what changes the conclusion, the most important first. */
List *
ListCautions(const Findings *findings)
{
	List *cautions = NIL;

	foreach_ptr (char, fault, ListFaults(findings))
		AddText(cautions, "CAUTION: %s", fault);
	cautions = list_concat(cautions, ListAgeCautions(findings));
	cautions = list_concat(cautions, ListWaitCautions(findings));

	/* Otherwise the headline says why there is no verdict. */
	if (findings->lead || findings->tuning)
		cautions = AppendNewText(cautions, NoVerdictText(findings));
	cautions = AppendNewText(cautions, CostsText(findings));
	cautions = AppendNewText(cautions, AloneText(findings));
	cautions = AppendNewText(cautions, AgreementText(findings, false));
	foreach_ptr (CaseResult, result, JudgedResults(findings->decisive))
		cautions = AppendNewText(cautions, LimitOfVerdict(result));
	return AppendNewText(cautions, LevelText(findings));
}

/* Only the command's record has the figures of readers and writers. */
static char *
ModesNote(const Findings *findings)
{
	const char *where =
		ItemsOf(findings->record, "waits") ?
			"The columns reads/s and writes/s show them separately, for the runs that have both." :
			"The command's report and spinstress_last_modes() show them separately.";

	return psprintf("The verdicts are on readers and writers together. %s", where);
}

/* List what else is worth knowing. */
List *
ListNotes(const Findings *findings)
{
	List *tied = NIL;
	List *notes = NIL;

	foreach_ptr (Candidate, candidate, findings->candidates)
		if (candidate->tied && candidate != findings->recommended &&
			candidate->standings.judged > 0)
			AddText(tied, "\"%s\"", candidate->name);
	if (tied)
		AddText(notes, "These finalists were not shown to differ from it: %s.",
				Enumerated(tied, 4));
	foreach_ptr (CaseResult, result, JudgedResults(findings->results))
		if (EitherHasReaders(result))
			notes = AppendNewText(notes, ModesNote(findings));
	return notes;
}

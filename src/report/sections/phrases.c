/*-------------------------------------------------------------------------
 *
 * phrases.c
 *	  The names and phrases that several parts of a report use.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/findings.h"
#include "report/model/names.h"
#include "report/model/record.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/words.h"
#include "report/sections/phrases.h"
#include "stats/evidence.h"

/* Return a verdict's name as SQL has it; NULL for none. */
const char *
VerdictName(Verdict verdict)
{
	static const char *const names[VERDICT_KINDS] = {
		[VERDICT_FASTER] = "faster",
		[VERDICT_SLOWER] = "slower",
		[VERDICT_EQUIVALENT] = "equivalent",
		[VERDICT_INCONCLUSIVE] = "inconclusive",
	};

	return names[verdict];
}

/* Say why a summary has no verdict. */
const char *
UnjudgedText(Unjudged reason, const Summary *summary)
{
	static const char *const texts[] = {
		[UNJUDGED_UNPAIRED] = "its runs have no round and candidate to pair them by",
		[UNJUDGED_NO_BASELINE] = "its batch has no baseline",
		[UNJUDGED_NO_TIMES] = "none of its runs has a time per operation",
		[UNJUDGED_NO_BASELINE_TIMES] =
			"the baseline has no time per operation in any of its rounds",
		[UNJUDGED_BROKEN] = "it lost updates",
		[UNJUDGED_BASELINE_BROKEN] = "the baseline lost updates",
	};

	return reason == UNJUDGED_UNMEASURABLE ? summary->unmeasurable : texts[reason];
}

const char *
WorkerNoun(bool under_pgbench)
{
	return under_pgbench ? "client" : "worker";
}

/* Say in a few words what a candidate is; NULL if its name has to do. */
const char *
CandidatePhrase(const Findings *findings, const Candidate *candidate)
{
	char *version = TextOf(Member(findings->record, "versions"), candidate->key);

	if (version)
		return psprintf("PostgreSQL %s", version);
	if (Member(Member(findings->record, "own_locks"), candidate->key))
		return psprintf("the lock in %s.c", Cleaned(candidate->key, CANDIDATE_WIDTH));
	return candidate->preset ? candidate->preset->phrase : NULL;
}

/* Return a batch's name, with its lock and its workload where the name does not tell them. */
char *
BatchTitle(const PooledBatch *batch)
{
	bool has_workload = *batch->workload != '\0';
	bool name_is_workload = strcmp(batch->workload, batch->name) == 0;
	bool name_begins_workload = strncmp(batch->workload, batch->name, strlen(batch->name)) == 0;

	if (batch->under_pgbench && has_workload)
		return batch->workload;

	/* A name is often just the workload without "latency=on", and then need not be repeated. */
	if (has_workload && name_begins_workload && batch->lock == NULL)
		return batch->workload;
	return psprintf("%s%s%s", batch->name, TextIf(batch->lock, ", with %s", batch->lock),
					TextIf(has_workload && !name_is_workload, " (%s)", batch->workload));
}

/* Return what a reader must know about a load under pgbench, given its name; NULL if nothing. */
const char *
LoadRemark(const char *load)
{
	if (load == NULL || strstr(load, "tpcc-like") == NULL)
		return NULL;
	return "tpcc-like is derived from TPC-C. Its results are not comparable with any published TPC-C result.";
}

/* Return the title of a result's batch, with its machine if there are several. */
char *
BatchHeading(const Findings *findings, const CaseResult *result)
{
	if (list_length(findings->machines) > 1)
		return psprintf("On %s, %s", result->machine->name, BatchTitle(result->batch));
	return BatchTitle(result->batch);
}

/* Name a result by some of the BY_ flags, as in "heavy, 2 workers". */
char *
ResultName(const CaseResult *result, int by)
{
	List *parts = NIL;

	if (by & BY_CANDIDATE)
		parts = lappend(parts, result->candidate->name);
	if (by & BY_MACHINE)
		parts = lappend(parts, result->machine->name);
	if (by & BY_BATCH)
		parts = lappend(parts, result->batch->name);
	if ((by & BY_LOAD) && result->per_cpu > 0)
		AddText(parts, "%d/CPU", result->per_cpu);
	else if (by & (BY_WORKERS | BY_LOAD))
		parts = lappend(parts, Counted(result->workers, WorkerNoun(result->batch->under_pgbench)));
	return Joined(parts, ", ");
}

/* Name a result's case, by as much as it takes to tell it from the others. */
char *
CaseName(const Findings *findings, const CaseResult *result)
{
	int by = BY_LOAD;

	if (list_length(findings->machines) > 1)
		by |= BY_MACHINE;
	if (list_length(findings->batches) > 1)
		by |= BY_BATCH;
	return ResultName(result, by);
}

/* Name a case as a part of a sentence, as in "with 2 workers under heavy". */
char *
CasePhrase(const Findings *findings, const CaseResult *result)
{
	bool name_batch = list_length(findings->batches) > 1;
	bool name_machine = list_length(findings->machines) > 1;

	/* A sentence about the user's pgbench load has already said "under pgbench". */
	if (result->batch->under_pgbench && !result->batch->run->is_check)
		name_batch = (Differences(PgbenchResults(findings->results)) & BY_BATCH) != 0;

	return psprintf("with %s%s%s", ResultName(result, BY_WORKERS),
					TextIf(name_batch, " under %s", result->batch->name),
					TextIf(name_machine, " on %s", result->machine->name));
}

/* Return the baseline's name, or "the baseline" if the batches have different ones. */
const char *
BaselineName(const Findings *findings)
{
	const Candidate *baseline = CommonBaseline(findings);

	return baseline ? baseline->name : "the baseline";
}

/* List the names of some kinds of warning. */
List *
NameWarnings(const Findings *findings, WarningSet warnings)
{
	List *names = NIL;

	foreach_ptr (WarningKind, kind, findings->kinds)
		if (warnings & kind->bit)
			names = lappend(names, kind->name);
	return names;
}

/*
 * Return the confidence of the intervals, in percent.  The rows do not tell whether the comparison
 * stopped early, so this allows for the risk that stopping early adds.
 */
double
ConfidencePercent(void)
{
	return 100 * (1 - (1 + EARLY_SHARE) * DEFAULT_ALPHA);
}

/* Say how sure a report's intervals are. */
char *
ConfidenceText(const Findings *findings)
{
	return psprintf("%g%% joint confidence%s", ConfidencePercent(),
					list_length(findings->machines) > 1 ? " for each machine" : "");
}

/* Write the interval of a speedup; NULL if there is none. */
char *
IntervalText(const CaseResult *result)
{
	const char *low = BoundText(result->test.low, ROUND_DOWN);

	if (low == NULL)
		return NULL;

	/* After a power of ten, a dash would look like a sign. */
	return psprintf("%s%s%s", low, strchr(low, 'e') ? ".." : "-",
					BoundText(result->test.high, ROUND_UP));
}

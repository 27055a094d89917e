/*-------------------------------------------------------------------------
 *
 * names.c
 *	  What a report calls its machines, batches, candidates and cases.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "experiment/defaults.h"
#include "report/findings.h"
#include "report/words.h"
#include "shared/texts.h"

/* A longer name is cut, so that a headline and a table stay small. */
#define CANDIDATE_WIDTH 80
#define OTHER_WIDTH 40

const char *const VerdictNames[] = {NULL, "faster", "slower", "equivalent", "inconclusive"};

/* Take a name, with its owner's number added if another has it. */
static char *
DistinctName(List **taken, char *name, int number)
{
	CHECK_FOR_INTERRUPTS();
	while (HasText(*taken, name))
		name = psprintf("%s #%d", name, number);
	*taken = lappend(*taken, name);
	return name;
}

char *
WithoutOption(const char *workload, const char *option)
{
	List *words = NIL;

	foreach_ptr (char, word, SplitText(workload, ' '))
		if (strncmp(word, option, strlen(option)) != 0)
			words = lappend(words, word);
	return Joined(words, " ");
}

/* Return a workload without the options that only say how it is measured. */
static char *
Essentials(const char *workload)
{
	return WithoutOption(WithoutOption(workload, "latency="), "loops_per_us=");
}

static char *
TimeIn(const char *workload, const char *option)
{
	const char *found = strstr(workload, option);

	return found ? pnstrdup(found + strlen(option), strcspn(found, " ") - strlen(option)) : "0";
}

/* Name a batch by its workload: a standard one has a name, and any other goes by its text. */
static void
NameWorkload(PooledBatch *batch)
{
	const char *check = batch->run->is_check ? batch->run->workload + strlen(CHECK_PREFIX) : NULL;

	batch->name = check				   ? Printable(pnstrdup(check, strcspn(check, ",")), false) :
				  batch->under_pgbench ? pstrdup("pgbench") :
										 Essentials(batch->workload);
	for (const StandardWorkload *standard = StandardWorkloads; standard->name; standard++)
		if (strcmp(batch->name, Essentials(standard->text)) == 0)
		{
			batch->name = pstrdup(standard->name);
			batch->work = psprintf("%s %s/%s", batch->name, TimeIn(standard->text, "hold="),
								   TimeIn(standard->text, "think="));
		}
}

static void
NameBatches(Findings *findings)
{
	List *locks = NIL;
	List *taken = NIL;

	foreach_ptr (PooledBatch, batch, findings->batches)
	{
		const Trial *baseline = batch->run->baseline;

		NameWorkload(batch);
		batch->worker = batch->under_pgbench ? "client" : "worker";
		if (!batch->under_pgbench && baseline && strcmp(baseline->strategy, baseline->label) != 0)
			batch->lock = Cleaned(baseline->strategy, CANDIDATE_WIDTH);
		locks = AppendNewText(locks, batch->lock);
	}

	foreach_ptr (PooledBatch, batch, findings->batches)
	{
		if (batch->lock && list_length(locks) > 1)
			batch->name = psprintf("%s %s", batch->lock, batch->name);
		batch->name = DistinctName(&taken, Shortened(batch->name, OTHER_WIDTH), batch->number);
	}
}

void
GiveNames(Findings *findings)
{
	List *machines = NIL;
	List *candidates = NIL;

	foreach_ptr (Machine, machine, findings->machines)
	{
		char *name = machine->name ? Shortened(machine->name, OTHER_WIDTH) :
									 psprintf("machine %d", machine->number);

		machine->name = DistinctName(&machines, name, machine->number);
	}

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		char *name = Cleaned(candidate->key, CANDIDATE_WIDTH);
		char *version = TextOf(Member(findings->record, "versions"), candidate->key);

		if (version)
			candidate->phrase = psprintf("PostgreSQL %s", version);
		else if (Member(Member(findings->record, "own_locks"), candidate->key))
			candidate->phrase = psprintf("the lock in %s.c", name);
		if (candidate->ordinal > 0)
			name = psprintf("%s #%d", name, candidate->ordinal);
		candidate->name = DistinctName(&candidates, name, candidate->number);
	}
	NameBatches(findings);
}

/* Return a batch's name, with its lock and its workload where the name does not tell them. */
char *
BatchTitle(const PooledBatch *batch)
{
	if (batch->under_pgbench && *batch->workload)
		return batch->workload;
	return psprintf("%s%s%s", batch->name, TextIf(batch->lock, ", with %s", batch->lock),
					TextIf(*batch->workload && strcmp(batch->workload, batch->name) != 0, " (%s)",
						   batch->workload));
}

/* Return the title of a result's batch, with its machine if there are several. */
char *
BatchHeading(const Findings *findings, const CaseResult *result)
{
	return psprintf("%s%s",
					TextIf(list_length(findings->machines) > 1, "On %s, ", result->machine->name),
					BatchTitle(result->batch));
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
		parts = lappend(parts, Counted(result->workers, result->batch->worker));
	return Joined(parts, ", ");
}

/* Name a result's case, by as much as it takes to tell it from the others. */
char *
CaseName(const Findings *findings, const CaseResult *result)
{
	return ResultName(result, (list_length(findings->machines) > 1 ? BY_MACHINE : 0) |
								  (list_length(findings->batches) > 1 ? BY_BATCH : 0) | BY_LOAD);
}

/* The same as a part of a sentence, as in "with 2 workers under heavy". */
char *
CasePhrase(const Findings *findings, const CaseResult *result)
{
	/* A sentence about a user's pgbench load says "under pgbench" anyway. */
	bool name_batch = result->batch->under_pgbench && !result->batch->run->is_check ?
						  (Differences(PgbenchResults(findings->results)) & BY_BATCH) != 0 :
						  list_length(findings->batches) > 1;

	return psprintf("with %s%s%s", ResultName(result, BY_WORKERS),
					TextIf(name_batch, " under %s", result->batch->name),
					TextIf(list_length(findings->machines) > 1, " on %s", result->machine->name));
}

const char *
BaselineName(const Findings *findings)
{
	List *baselines = NIL;

	foreach_ptr (PooledBatch, batch, findings->batches)
		if (batch->baseline)
			baselines = list_append_unique_ptr(baselines, batch->baseline);
	return list_length(baselines) == 1 ? ((Candidate *) linitial(baselines))->name : "the baseline";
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

/*-------------------------------------------------------------------------
 *
 * names.c
 *	  Gives the machines, batches and candidates of a report short and distinct names.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "experiment/defaults.h"
#include "report/model/findings.h"
#include "report/model/names.h"
#include "report/model/option_text.h"
#include "report/model/strings.h"
#include "shared/texts.h"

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

/* Return a workload without the options that only say how it is measured. */
static char *
Essentials(const char *workload)
{
	return WithoutOption(WithoutOption(workload, "latency"), "loops_per_us");
}

/* Name a batch by its workload: a standard one has a name, and any other goes by its text. */
static void
NameWorkload(PooledBatch *batch)
{
	if (batch->run->is_check)
		batch->name = pstrdup(batch->run->check_load);
	else if (batch->under_pgbench)
		batch->name = pstrdup("pgbench");
	else
		batch->name = Essentials(batch->workload);

	for (const StandardWorkload *standard = StandardWorkloads; standard->name; standard++)
		if (strcmp(batch->name, Essentials(standard->text)) == 0)
		{
			batch->name = pstrdup(standard->name);
			batch->standard = standard;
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

		if (candidate->ordinal > 0)
			name = psprintf("%s #%d", name, candidate->ordinal);
		candidate->name = DistinctName(&candidates, name, candidate->number);
	}
	NameBatches(findings);
}

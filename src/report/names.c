/*-------------------------------------------------------------------------
 *
 * names.c
 *	  What a report calls its machines, studies, candidates and cases.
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

/* NULL if the strategy is none of ours. */
const Preset *
PresetOf(const char *strategy)
{
	return PresetNamed(pnstrdup(strategy, strcspn(strategy, " ")));
}

/* A name that is taken gets its owner's number. */
static char *
DistinctName(List **taken, char *name, int number)
{
	CHECK_FOR_INTERRUPTS();
	while (HasText(*taken, name))
		name = psprintf("%s #%d", name, number);
	*taken = lappend(*taken, name);
	return name;
}

/* A workload without the options that only say how it is measured. */
static char *
Essentials(const char *workload)
{
	List *words = NIL;
	char *rest = NULL;

	for (char *word = strtok_r(pstrdup(workload), " ", &rest); word;
		 word = strtok_r(NULL, " ", &rest))
		if (strstr(word, "latency=") != word && strstr(word, "loops_per_us=") != word)
			words = lappend(words, word);
	return Joined(words, " ");
}

static char *
TimeIn(const char *workload, const char *option)
{
	const char *found = strstr(workload, option);

	return found ? pnstrdup(found + strlen(option), strcspn(found, " ") - strlen(option)) : "0";
}

/* A standard workload has a name, and any other goes by its text. */
static void
NameWorkload(Study *study)
{
	study->name = study->real_load ? pstrdup("pgbench") : Essentials(study->workload);
	for (const StandardWorkload *standard = StandardWorkloads; standard->name; standard++)
		if (strcmp(study->name, Essentials(standard->text)) == 0)
		{
			study->name = pstrdup(standard->name);
			study->work = psprintf("%s %s/%s", study->name, TimeIn(standard->text, "hold="),
								   TimeIn(standard->text, "think="));
		}
}

static void
NameStudies(Findings *findings)
{
	List *locks = NIL;
	List *taken = NIL;

	foreach_ptr (Study, study, findings->studies)
	{
		NameWorkload(study);
		study->worker = study->real_load ? "client" : "worker";
		if (!study->real_load && !SameText(study->baseline_strategy, study->baseline_label))
			study->lock = study->baseline_strategy;
		if (study->lock)
			locks = AppendNewText(locks, study->lock);
	}

	foreach_ptr (Study, study, findings->studies)
	{
		if (study->lock && list_length(locks) > 1)
			study->name = psprintf("%s %s", study->lock, study->name);
		study->name = DistinctName(&taken, Shortened(study->name, OTHER_WIDTH), study->number);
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
		char *name = Shortened(Printable(candidate->key, false), CANDIDATE_WIDTH);

		if (candidate->ordinal > 0)
			name = psprintf("%s #%d", name, candidate->ordinal);
		candidate->name = DistinctName(&candidates, name, candidate->number);
	}
	NameStudies(findings);
}

/* Such as "heavy, 2 workers".  "by" is some of the BY_ flags. */
char *
CellName(const StudyCell *cell, int by)
{
	List *parts = NIL;

	if (by & BY_CANDIDATE)
		parts = lappend(parts, cell->candidate->name);
	if (by & BY_MACHINE)
		parts = lappend(parts, cell->machine->name);
	if (by & BY_STUDY)
		parts = lappend(parts, cell->study->name);
	if ((by & BY_LOAD) && cell->per_cpu > 0)
		AddText(parts, "%d/CPU", cell->per_cpu);
	else if (by & (BY_WORKERS | BY_LOAD))
		parts = lappend(parts, Counted(cell->workers, cell->study->worker));
	return Joined(parts, ", ");
}

/* As much as it takes to tell a cell's case from the others. */
char *
CaseName(const Findings *findings, const StudyCell *cell)
{
	return CellName(cell, (list_length(findings->machines) > 1 ? BY_MACHINE : 0) |
							  (list_length(findings->studies) > 1 ? BY_STUDY : 0) | BY_LOAD);
}

const char *
BaselineName(const Findings *findings)
{
	List *baselines = NIL;

	foreach_ptr (Study, study, findings->studies)
		if (study->baseline)
			baselines = list_append_unique_ptr(baselines, study->baseline);
	return list_length(baselines) == 1 ? ((Candidate *) linitial(baselines))->name : "the baseline";
}

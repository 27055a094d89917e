/*-------------------------------------------------------------------------
 *
 * tables.c
 *	  The full report's tables, which have every figure of every cell.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "experiment/design.h"
#include "report/report.h"
#include "report/words.h"
#include "shared/texts.h"

/*
 * A workload in words.  It may come from another version, or be no workload of
 * ours at all, so it is not parsed, and what has no phrase here stays as it is.
 */
static char *
WorkloadInWords(const char *workload)
{
	static const struct
	{
		const char *option;
		const char *before; /* NULL to leave the option out */
		const char *after;
	} phrases[] = {
		{"hold=", "", " of work in the lock"},
		{"think=", "", " outside"},
		{"reads=", "", "% reads"},
		{"locks=", "", " locks"},
		{"pick=own", "each worker on its own", ""},
		{"stride=", "locks ", " bytes apart"},
		{"cachelines=", "", " cache lines"},
		{"cpus=", "pinned to ", ""},
		{"stall=", "the holder stalls ", ""},
		{"stall_every=", "once in ", ""},
		{"fault_every=", "a page fault in the lock once in ", ""},
		{"loops_per_us="},
		{"latency="},
	};
	List *parts = NIL;
	char *rest = NULL;

	if (strchr(workload, '=') == NULL && *workload)
		return pstrdup(workload);

	for (char *word = strtok_r(pstrdup(workload), " ", &rest); word;
		 word = strtok_r(NULL, " ", &rest))
	{
		size_t i = 0;

		CHECK_FOR_INTERRUPTS();
		while (i < lengthof(phrases) &&
			   strncmp(word, phrases[i].option, strlen(phrases[i].option)) != 0)
			i++;
		if (i == lengthof(phrases))
			parts = lappend(parts, word);
		else if (phrases[i].before)
			AddText(parts, "%s%s%s", phrases[i].before, word + strlen(phrases[i].option),
					phrases[i].after);
	}

	if (strstr(workload, "hold=") == NULL && strstr(workload, "think=") == NULL)
		parts = lcons(pstrdup("lock and unlock back to back"), parts);
	return Joined(parts, ", ");
}

char *
StudyTitle(const Study *study)
{
	return psprintf(
		"%s: %s%s%s", study->name, TextIf(study->lock, "%s, ", study->lock),
		WorkloadInWords(study->workload),
		TextIf(strchr(study->workload, '=') && strcmp(study->workload, study->name) != 0, " (%s)",
			   study->workload));
}

/*
 * What passing the CPU count does.  The yardstick is the most workers that had
 * a CPU each, since what is lost on the way there is lost to contention.
 */
static char *
CrowdingText(const List *cells)
{
	List *counts = GroupCells(cells, BY_WORKERS);
	List *roomy = NIL;
	List *shares = NIL;

	foreach_ptr (List, count, counts)
		roomy = FirstCell(count)->crowded ? roomy : count;

	foreach_ptr (StudyCell, after, llast(counts))
	{
		const StudyCell *before = after->crowded ? FindCell(roomy, after, BY_CANDIDATE) : NULL;
		double kept = before ? 100 * after->ops_per_s / before->ops_per_s : 1e6;

		if (kept < 1e6)
			AddText(shares, kept < 1 ? "%s under %.0f%%" : "%s %.0f%%", after->candidate->name,
					Max(kept, 1));
	}

	if (shares == NIL)
		return NULL;
	return psprintf("Throughput with %s, more than there are CPUs, as a share of that with %d: %s.",
					CellName(llast(cells), BY_WORKERS), FirstCell(roomy)->workers,
					Joined(shares, ", "));
}

/*
 * The heading of a case has what holds for all its runs: too few CPUs, and the
 * baseline's warnings.
 */
static char *
CaseHeading(const StudyCell *first)
{
	List *notes = first->base ? first->base->doubts : NIL;

	return psprintf("%s%s%s", CellName(first, BY_WORKERS),
					first->crowded ? " (more than CPUs, so this measures the scheduler too)" : "",
					TextIf(notes, " ! %s: %s", first->base->candidate->name, Joined(notes, ", ")));
}

/* What weakens one verdict, beyond what its heading says. */
static char *
CellNote(const StudyCell *cell)
{
	List *said = cell->base ? cell->base->doubts : NIL;
	List *notes = NIL;

	foreach_ptr (RunWarning, warning, cell->warnings)
	{
		if (warning->weakens && !HasText(said, warning->kind))
			AddText(notes, "%s in %lld of %s", warning->kind, (long long) warning->runs,
					Counted(cell->runs, "run"));
	}
	if (cell->pipeline)
		notes = lappend(notes, pstrdup("a few cycles, from the CPU's pipeline and not the lock"));
	if (cell->no_verdict && cell->study->baseline)
		AddText(notes, "no verdict: %s", cell->no_verdict);
	return notes ? Joined(notes, "; ") : NULL;
}

static DocumentItem *
AddTable(DocumentSection *section, const char *const *headers)
{
	DocumentItem *table = AddItem(section, ITEM_TABLE, NULL);
	TableLine *line = AddLine(table, *headers);

	while (*++headers)
		AddCell(line, *headers, NULL);
	return table;
}

static void
AddTables(DocumentSection *section, const List *cells)
{
	static const char *const cost_headers[] = {"cost",	  "n",		  "mean",	 "+/- sd", "median",
											   "speedup", "interval", "verdict", NULL};
	static const char *const other_headers[] = {
		"behaviour", "ops/s", "spin/op", "sleep/op", "switch/s", "fair", "p99.9", "longest", NULL};
	DocumentItem *costs = AddTable(section, cost_headers);
	DocumentItem *others = AddTable(section, other_headers);
	const StudyCell *previous = NULL;

	foreach_ptr (StudyCell, cell, cells)
	{
		const char *verdict = cell->base == cell ? "baseline" : VerdictNames[cell->verdict];
		TableLine *line;

		if (previous == NULL || previous->workers != cell->workers)
		{
			AddLine(costs, CaseHeading(cell));
			AddLine(others, CellName(cell, BY_WORKERS));
		}
		previous = cell;

		line = AddLine(costs, cell->candidate->name);
		AddCell(line, psprintf("%d", cell->n), NULL);
		AddCell(line, NanosecondsText(cell->mean), NULL);
		AddCell(line, NanosecondsText(cell->stddev), NULL);
		AddCell(line, NanosecondsText(cell->median), NULL);
		AddCell(line, RatioText(cell->speedup), NULL);
		AddCell(line, IntervalText(cell), NULL);
		AddCell(line, cell->verdict == VERDICT_OPEN ? "open" : verdict, verdict);
		line->note = CellNote(cell);

		line = AddLine(others, cell->candidate->name);
		AddCell(line, NumberText(cell->ops_per_s), NULL);
		AddCell(line, NumberText(cell->spins), NULL);
		AddCell(line, NumberText(cell->sleeps), NULL);
		AddCell(line, NumberText(cell->switches), NULL);
		AddCell(line, FairnessText(cell->fairness), NULL);
		AddCell(line, NanosecondsText(cell->wait_p999), NULL);
		AddCell(line, NanosecondsText(cell->longest_wait), NULL);
	}
}

/* The readers and the writers apart, if any of these cells had both. */
static void
AddModesTable(DocumentSection *section, const List *cells)
{
	static const char *const headers[] = {"modes",	  "reads/s", "speedup", "longest",
										  "writes/s", "speedup", "longest", NULL};
	DocumentItem *table = NULL;
	const StudyCell *previous = NULL;

	foreach_ptr (StudyCell, cell, cells)
	{
		TableLine *line;

		if (!HasModes(cell))
			continue;
		if (table == NULL)
			table = AddTable(section, headers);
		if (previous == NULL || previous->workers != cell->workers)
			AddLine(table, CellName(cell, BY_WORKERS));
		previous = cell;

		line = AddLine(table, cell->candidate->name);
		for (int mode = MODE_READ; mode >= MODE_WRITE; mode--)
		{
			AddCell(line, NumberText(cell->modes[mode].ops_per_s), NULL);
			AddCell(line, RatioText(ModeSpeedup(cell, mode)), NULL);
			AddCell(line, NanosecondsText(cell->modes[mode].wait_max), NULL);
		}
	}

	if (table)
		AddItem(section, ITEM_LINE,
				"Readers and writers apart, over all runs: these speedups have no interval, "
				"and longest is the longest wait in any run.");
}

DocumentSection *
TablesSection(const Findings *findings)
{
	DocumentSection *section = NewSection("Tables");

	AddItem(section, ITEM_PARAGRAPH,
			psprintf("Cost is the elapsed time per operation, over n runs. Speedup is the "
					 "median over paired rounds, or under pgbench that of all passes over all "
					 "time, and above 1 if faster than the baseline. One "
					 "machine's intervals hold together with %g%% confidence. Fairness is 1 if "
					 "even; p99.9 and longest are the median run's waits for the lock. A "
					 "microbenchmark measures the lock alone, so confirm any gain under a real "
					 "load.",
					 100 * (1 - DEFAULT_ALPHA)));

	foreach_ptr (List, cells, GroupCells(findings->cells, BY_MACHINE | BY_STUDY))
	{
		const StudyCell *first = linitial(cells);
		char *title = StudyTitle(first->study);
		char *crowding = CrowdingText(cells);

		AddItem(section, ITEM_HEADING,
				list_length(findings->machines) > 1 ?
					psprintf("On %s, %s", first->machine->name, title) :
					title);
		AddTables(section, cells);
		AddModesTable(section, cells);
		if (crowding)
			AddItem(section, ITEM_PARAGRAPH, crowding);
	}
	return section;
}

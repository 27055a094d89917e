/*-------------------------------------------------------------------------
 *
 * tables.c
 *	  The tables that have a row for each cell, and a column for each figure.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/report.h"

char *
IntervalText(const Cell *cell)
{
	const char *low = RatioText(cell->test.low);

	/* After a power of ten, a dash would look like a sign. */
	return low ? psprintf(strchr(low, 'e') ? "%s..%s" : "%s-%s", low, RatioText(cell->test.high)) :
				 NULL;
}

static char *
VerdictText(const Cell *cell)
{
	char *words[] = {"none", "faster", "slower", psprintf("within %g%%", 100 * DEFAULT_MARGIN),
					 "inconclusive"};

	if (cell->base == cell)
		return "baseline";
	return psprintf("%s%s", cell->own.pipeline ? "negligible" : words[cell->test.verdict],
					cell->doubts && cell->test.verdict != VERDICT_NONE ? "!" : "");
}

static char *
PairsText(const Cell *cell)
{
	return cell->test.verdict != VERDICT_NONE ? CountText(cell->test.pairs) : NULL;
}

/* Give the least and the greatest gain that an interval leaves possible, rounded outwards. */
static char *
BoundsText(const Cell *cell)
{
	double low = cell->test.low;
	double high = cell->test.high;

	if (isnan(low))
		return NULL;
	return psprintf("%s%s to %s%s", low < 1 ? "-" : "+", Percent(low, low < 1),
					high < 1 ? "-" : "+", Percent(high, high >= 1));
}

#define FIGURE(field, text) NULL, offsetof(Cell, field), text

/* A column has either a function of the cell, or a field of it and the way to write that. */
static const struct
{
	char *header;
	int tables;
	char *(*describe)(const Cell *cell);
	size_t offset;
	char *(*text)(double figure);
} Columns[] = {
	{"n", TABLE_COSTS, FIGURE(own.n, CountText)},
	{"mean", TABLE_COSTS, FIGURE(own.mean, NanosecondsText)},
	{"+/- sd", TABLE_COSTS, FIGURE(own.stddev, NanosecondsText)},
	{"median", TABLE_COSTS, FIGURE(own.median, NanosecondsText)},
	{"pairs", TABLE_BOUNDS | TABLE_CHECKS, PairsText},
	{"speedup", TABLE_VERDICTS, FIGURE(test.speedup, RatioText)},
	{"interval", TABLE_VERDICTS, IntervalText},
	{"verdict", TABLE_VERDICTS, VerdictText},
	{"possible gain", TABLE_BOUNDS, BoundsText},
	{"failed", TABLE_PASSES | TABLE_FAILURES, FIGURE(failed, ShareText)},
	{"tps", TABLE_PASSES | TABLE_LOAD_BRIEF, FIGURE(own.ops_per_s, NumberText)},
	{"latency", TABLE_PASSES, FIGURE(latency, NanosecondsText)},
	{"p99", TABLE_PASSES | TABLE_LOAD_BRIEF, FIGURE(latency_p99, NanosecondsText)},
	{"ops/s", TABLE_BEHAVIOUR | TABLE_MICROBENCHMARK_BRIEF, FIGURE(own.ops_per_s, NumberText)},
	{"spins/op", TABLE_BEHAVIOUR, FIGURE(own.spins, NumberText)},
	{"sleeps/op", TABLE_BEHAVIOUR, FIGURE(own.sleeps, NumberText)},
	{"switches/s", TABLE_BEHAVIOUR, FIGURE(own.switches, NumberText)},
	{"fairness", TABLE_BEHAVIOUR, FIGURE(own.fairness, FairnessText)},
	{"p99.9", TABLE_BEHAVIOUR, FIGURE(own.wait_p999, NanosecondsText)},
	{"longest", TABLE_BEHAVIOUR, FIGURE(own.longest_wait, NanosecondsText)},
	{"longest wait", TABLE_MICROBENCHMARK_BRIEF | TABLE_LOAD_BRIEF,
	 FIGURE(own.longest_wait, NanosecondsText)},
	{"CPU/txn", TABLE_PASSES | TABLE_LOAD_BRIEF, FIGURE(cpu, NanosecondsText)},
	{"fairness", TABLE_MICROBENCHMARK_BRIEF | TABLE_LOAD_BRIEF, FIGURE(own.fairness, FairnessText)},
	{"reads/s", TABLE_MODES, FIGURE(modes[MODE_READ].ops_per_s, NumberText)},
	{"speedup", TABLE_MODES, FIGURE(modes[MODE_READ].speedup, RatioText)},
	{"longest", TABLE_MODES, FIGURE(modes[MODE_READ].wait_max, NanosecondsText)},
	{"writes/s", TABLE_MODES, FIGURE(modes[MODE_WRITE].ops_per_s, NumberText)},
	{"speedup", TABLE_MODES, FIGURE(modes[MODE_WRITE].speedup, RatioText)},
	{"longest", TABLE_MODES, FIGURE(modes[MODE_WRITE].wait_max, NanosecondsText)},
};

static char *
EntryText(const Cell *cell, int column)
{
	if (Columns[column].describe)
		return Columns[column].describe(cell);
	return Columns[column].text(*(const double *) ((const char *) cell + Columns[column].offset));
}

/* Name a case, and say how its runs differ from what a reader would assume. */
static char *
CaseHeading(const Cell *cell, int by)
{
	return psprintf("%s%s%s%s", CellName(cell, by),
					cell->crowded ? ", more than there are CPUs" : "",
					cell->pinned > 0 ? ", each pinned to a CPU with its backend" : "",
					TextIf(cell->idle_clients > 0 && cell->idle_clients <= cell->workers,
						   ", of which %.0f only idled", cell->idle_clients));
}

/*
 * Make a table with the columns of some TABLE_ flags, less those that no cell has.  The BY_ flags
 * say what names a row, and what a heading, if there are to be any.
 */
List *
CellTable(const List *cells, int tables, int heading_by, int row_by)
{
	TableRow *header = NewRow(list_make1(""));
	List *table = list_make1(header);
	bool known[lengthof(Columns)] = {0};
	const Cell *previous = NULL;

	for (int i = 0; i < (int) lengthof(Columns); i++)
	{
		foreach_ptr (Cell, cell, cells)
			known[i] = known[i] || ((Columns[i].tables & tables) && EntryText(cell, i));
		header->entries = known[i] ? lappend(header->entries, Columns[i].header) : header->entries;
	}

	foreach_ptr (Cell, cell, cells)
	{
		List *entries = list_make1(CellName(cell, row_by));

		if (heading_by && (previous == NULL || CompareCells(previous, cell, heading_by) != 0))
			AddRow(table, list_make1(CaseHeading(cell, heading_by)));
		previous = cell;
		for (int i = 0; i < (int) lengthof(Columns); i++)
			entries = known[i] ? lappend(entries, EntryText(cell, i)) : entries;
		AddRow(table, entries);
	}
	return table;
}

/* Say what weakens a cell's verdict, or why it has none. */
static char *
CellNote(const Findings *findings, const Cell *cell)
{
	List *notes = NIL;

	foreach_ptr (WarningKind, kind, findings->kinds)
		if (cell->doubts & cell->own.doubts & kind->bit)
			AddText(notes, "%s in %d of %s", kind->name, CountWarned(cell->own.runs, kind->bit),
					Counted(list_length(cell->own.runs), "run"));
	if (cell->no_verdict && cell->batch->baseline)
		AddText(notes, "no verdict: %s", cell->no_verdict);
	return notes ? Joined(notes, "; ") : NULL;
}

/* Add a table of the cells of one batch on one machine, unless it has no figure. */
static void
AddFigures(Document *document, const Findings *findings, const List *cells, int tables)
{
	List *table = CellTable(cells, tables, BY_WORKERS, BY_CANDIDATE);
	int place = 0;

	if (list_length(((TableRow *) linitial(table))->entries) == 1)
		return;
	foreach_ptr (TableRow, row, list_copy_tail(table, 1))
		if ((tables & TABLE_VERDICTS) && list_length(row->entries) > 1)
			row->note = CellNote(findings, list_nth(cells, place++));
	AddTable(document, table);
}

/* Add every figure of every cell: those under pgbench, and then the microbenchmark's. */
void
AddTables(Document *document, const Findings *findings)
{
	static const char *const keys[] = {
		"Speedup is the ratio of the tps over all runs. A transaction that failed is not in tps, nor in the mean latency and its 99th percentile, which are as the client saw them. CPU/txn is the CPU time of all the server's processes. Fairness is 1 if all clients are equally fast, and longest is the longest wait for the kind of lock that is tried; both are the median run's.",
		"Mean, sd and median are of the elapsed time per operation, over n runs. Speedup is the median over paired rounds. Fairness is 1 if even; p99.9 and longest are the median run's waits for the lock. Readers' and writers' figures are over all runs, and have no interval. A negligible difference is one of a few cycles, which comes from the CPU's pipeline, and not from the lock. With more workers than CPUs, a run measures the scheduler too.",
	};

	for (int microbenchmark = 0; microbenchmark <= 1; microbenchmark++)
	{
		const char *key = keys[microbenchmark];

		BeginSection(document, microbenchmark ? "Tables" : "Under pgbench");
		foreach_ptr (List, cells, GroupCells(findings->cells, BY_MACHINE | BY_BATCH))
		{
			const Cell *first = linitial(cells);

			if (first->batch->real_load == microbenchmark)
				continue;
			AddParagraph(document, key);
			key = NULL;
			AddHeading(document, BatchHeading(findings, first));
			AddFigures(document, findings, cells,
					   TABLE_VERDICTS | (microbenchmark ? TABLE_COSTS : TABLE_BOUNDS));
			AddFigures(document, findings, cells, microbenchmark ? TABLE_MODES : TABLE_PASSES);
			AddFigures(document, findings, cells, TABLE_BEHAVIOUR);
		}
	}
}

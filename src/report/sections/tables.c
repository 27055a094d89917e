/*-------------------------------------------------------------------------
 *
 * tables.c
 *	  The tables that have a row for each result, and a column for each figure.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/findings.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/phrases.h"
#include "report/sections/tables.h"

static char *
VerdictText(const CaseResult *result)
{
	char *words[] = {"none", "faster", "slower", psprintf("within %g%%", 100 * DEFAULT_MARGIN),
					 "inconclusive"};

	if (result->base == result)
		return "baseline";
	return psprintf("%s%s", result->summary.negligible ? "negligible" : words[result->test.verdict],
					result->doubts && result->test.verdict != VERDICT_NONE ? "!" : "");
}

static char *
PairsText(const CaseResult *result)
{
	return result->test.verdict != VERDICT_NONE ? CountText(result->test.pairs) : NULL;
}

/* Give the least and the greatest gain that an interval leaves possible, rounded outwards. */
static char *
BoundsText(const CaseResult *result)
{
	double low = result->test.low;
	double high = result->test.high;

	if (isnan(low))
		return NULL;
	return psprintf("%s%s to %s%s", low < 1 ? "-" : "+", Percent(low, low < 1),
					high < 1 ? "-" : "+", Percent(high, high >= 1));
}

#define FIGURE(field, text) NULL, offsetof(CaseResult, field), text

/* A column has either a function of the result, or a field of it and the way to write that. */
static const struct
{
	char *header;
	int tables;
	char *(*describe)(const CaseResult *result);
	size_t offset;
	char *(*text)(double figure);
} Columns[] = {
	{"n", TABLE_TIMES, FIGURE(summary.n, CountText)},
	{"mean", TABLE_TIMES, FIGURE(summary.mean, NanosecondsText)},
	{"+/- sd", TABLE_TIMES, FIGURE(summary.stddev, NanosecondsText)},
	{"median", TABLE_TIMES, FIGURE(summary.median, NanosecondsText)},
	{"pairs", TABLE_BOUNDS | TABLE_CHECKS, PairsText},
	{"speedup", TABLE_VERDICTS, FIGURE(test.speedup, RatioText)},
	{"interval", TABLE_VERDICTS, IntervalText},
	{"verdict", TABLE_VERDICTS, VerdictText},
	{"possible gain", TABLE_BOUNDS, BoundsText},
	{"failed", TABLE_TRANSACTIONS | TABLE_FAILURES, FIGURE(failed, ShareText)},
	{"tps", TABLE_TRANSACTIONS | TABLE_LOAD_BRIEF, FIGURE(summary.ops_per_s, NumberText)},
	{"latency", TABLE_TRANSACTIONS, FIGURE(latency, NanosecondsText)},
	{"p99", TABLE_TRANSACTIONS | TABLE_LOAD_BRIEF, FIGURE(latency_p99, NanosecondsText)},
	{"ops/s", TABLE_BEHAVIOUR | TABLE_MICROBENCHMARK_BRIEF, FIGURE(summary.ops_per_s, NumberText)},
	{"spins/op", TABLE_BEHAVIOUR, FIGURE(summary.spins, NumberText)},
	{"sleeps/op", TABLE_BEHAVIOUR, FIGURE(summary.sleeps, NumberText)},
	{"switches/s", TABLE_BEHAVIOUR, FIGURE(summary.switches, NumberText)},
	{"fairness", TABLE_BEHAVIOUR, FIGURE(summary.fairness, FairnessText)},
	{"p99.9", TABLE_BEHAVIOUR, FIGURE(summary.wait_p999, NanosecondsText)},
	{"longest", TABLE_BEHAVIOUR, FIGURE(summary.longest_wait, NanosecondsText)},
	{"longest wait", TABLE_MICROBENCHMARK_BRIEF | TABLE_LOAD_BRIEF,
	 FIGURE(summary.longest_wait, NanosecondsText)},
	{"CPU/txn", TABLE_TRANSACTIONS | TABLE_LOAD_BRIEF, FIGURE(cpu, NanosecondsText)},
	{"fairness", TABLE_MICROBENCHMARK_BRIEF | TABLE_LOAD_BRIEF,
	 FIGURE(summary.fairness, FairnessText)},
	{"reads/s", TABLE_MODES, FIGURE(modes[MODE_READ].ops_per_s, NumberText)},
	{"speedup", TABLE_MODES, FIGURE(modes[MODE_READ].speedup, RatioText)},
	{"longest", TABLE_MODES, FIGURE(modes[MODE_READ].wait_max, NanosecondsText)},
	{"writes/s", TABLE_MODES, FIGURE(modes[MODE_WRITE].ops_per_s, NumberText)},
	{"speedup", TABLE_MODES, FIGURE(modes[MODE_WRITE].speedup, RatioText)},
	{"longest", TABLE_MODES, FIGURE(modes[MODE_WRITE].wait_max, NanosecondsText)},
};

static char *
EntryText(const CaseResult *result, int column)
{
	if (Columns[column].describe)
		return Columns[column].describe(result);
	return Columns[column].text(*(const double *) ((const char *) result + Columns[column].offset));
}

/* Name a case, and say how its runs differ from what a reader would assume. */
static char *
CaseHeading(const CaseResult *result, int by)
{
	return psprintf("%s%s%s%s", ResultName(result, by),
					result->crowded ? ", more than there are CPUs" : "",
					result->pinned > 0 ? ", each pinned to a CPU with its backend" : "",
					TextIf(result->idle_clients > 0 && result->idle_clients <= result->workers,
						   ", of which %.0f only idled", result->idle_clients));
}

/*
 * Make a table with the columns of some TABLE_ flags, less those that no result has.  The BY_ flags
 * say what names a row, and what a heading, if there are to be any.
 */
List *
ResultTable(const List *results, int tables, int heading_by, int row_by)
{
	TableRow *header = NewRow(list_make1(""));
	List *table = list_make1(header);
	bool known[lengthof(Columns)] = {0};
	const CaseResult *previous = NULL;

	for (int i = 0; i < (int) lengthof(Columns); i++)
	{
		foreach_ptr (CaseResult, result, results)
			known[i] = known[i] || ((Columns[i].tables & tables) && EntryText(result, i));
		header->entries = known[i] ? lappend(header->entries, Columns[i].header) : header->entries;
	}

	foreach_ptr (CaseResult, result, results)
	{
		List *entries = list_make1(ResultName(result, row_by));

		if (heading_by && (previous == NULL || CompareResults(previous, result, heading_by) != 0))
			AddRow(table, list_make1(CaseHeading(result, heading_by)));
		previous = result;
		for (int i = 0; i < (int) lengthof(Columns); i++)
			entries = known[i] ? lappend(entries, EntryText(result, i)) : entries;
		AddRow(table, entries);
	}
	return table;
}

/* Say what weakens a result's verdict, or why it has none. */
static char *
ResultNote(const Findings *findings, const CaseResult *result)
{
	List *notes = NIL;

	foreach_ptr (WarningKind, kind, findings->kinds)
		if (result->doubts & result->summary.doubts & kind->bit)
			AddText(notes, "%s in %d of %s", kind->name,
					CountWarned(result->summary.runs, kind->bit),
					Counted(list_length(result->summary.runs), "run"));
	if (result->unjudged != NOT_UNJUDGED && result->batch->baseline)
		AddText(notes, "no verdict: %s", UnjudgedText(result->unjudged, &result->summary));
	return notes ? Joined(notes, "; ") : NULL;
}

/* Add a table of the results of one batch on one machine, unless it has no figure. */
static void
AddFigures(Document *document, const Findings *findings, const List *results, int tables)
{
	List *table = ResultTable(results, tables, BY_WORKERS, BY_CANDIDATE);
	int place = 0;

	if (list_length(((TableRow *) linitial(table))->entries) == 1)
		return;
	foreach_ptr (TableRow, row, list_copy_tail(table, 1))
		if ((tables & TABLE_VERDICTS) && list_length(row->entries) > 1)
			row->note = ResultNote(findings, list_nth(results, place++));
	AddTable(document, table);
}

/* Add every figure of every result: those under pgbench, and then the microbenchmark's. */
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
		foreach_ptr (List, results, GroupResults(findings->results, BY_MACHINE | BY_BATCH))
		{
			const CaseResult *first = linitial(results);

			if (first->batch->under_pgbench == microbenchmark)
				continue;
			AddParagraph(document, key);
			key = NULL;
			AddHeading(document, BatchHeading(findings, first));
			AddFigures(document, findings, results,
					   TABLE_VERDICTS | (microbenchmark ? TABLE_TIMES : TABLE_BOUNDS));
			AddFigures(document, findings, results,
					   microbenchmark ? TABLE_MODES : TABLE_TRANSACTIONS);
			AddFigures(document, findings, results, TABLE_BEHAVIOUR);
		}
	}
}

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
#include "shared/texts.h"
#include "stats/verdict.h"

static char *
VerdictText(const CaseResult *result)
{
	Verdict verdict = result->test.verdict;
	const char *word = VerdictName(verdict);

	if (result->base == result)
		return "baseline";
	if (verdict == VERDICT_NONE)
		return "none";
	if (result->summary.negligible)
		word = "negligible";
	else if (verdict == VERDICT_EQUIVALENT)
		word = psprintf("within %g%%", 100 * DEFAULT_MARGIN);
	return psprintf("%s%s", word, result->doubts ? "!" : "");
}

static char *
PairsText(const CaseResult *result)
{
	return result->test.verdict != VERDICT_NONE ? CountText(result->test.pairs) : NULL;
}

/* Give the least and the greatest gain that an interval leaves possible. */
static char *
BoundsText(const CaseResult *result)
{
	double low = result->test.low;
	double high = result->test.high;

	if (isnan(low))
		return NULL;
	return psprintf("%s%s to %s%s", low < 1 ? "-" : "+", BoundPercent(low, ROUND_DOWN),
					high < 1 ? "-" : "+", BoundPercent(high, ROUND_UP));
}

/* Write a count for each operation.  Whether a very rare event happened at all is what matters. */
static char *
PerOperationText(double count)
{
	return count > 0 && count < 0.001 ? "<0.001" : NumberText(count);
}

/* A column has either a function of the result, or a field of it and a function to write that. */
typedef struct Column
{
	char *header;
	int set; /* one of the COLUMNS_ flags */
	char *(*describe)(const CaseResult *result);
	size_t offset;
	char *(*text)(double figure);
	const char *explanation; /* NULL if the header says it all */
} Column;

#define FIGURE(field, text) NULL, offsetof(CaseResult, field), text

#define ABOUT_TIMES "mean, sd, median: of the elapsed time per operation, over n runs."
#define ABOUT_EFFORT "spins/op, CPU/op: spins and CPU time per acquisition, over all runs."
#define ABOUT_MODES "reads/s, writes/s: totals over all runs, so their speedups have no interval."
#define ABOUT_MODE_WAITS "longest: the longest wait of a reader, or of a writer, in any run."

static const Column Columns[] = {
	{"n", COLUMNS_TIMES, FIGURE(summary.n, CountText), ABOUT_TIMES},
	{"mean", COLUMNS_TIMES, FIGURE(summary.mean, NanosecondsText)},
	{"sd", COLUMNS_TIMES, FIGURE(summary.stddev, NanosecondsText)},
	{"median", COLUMNS_TIMES, FIGURE(summary.median, NanosecondsText)},
	{"pairs", COLUMNS_PAIRS, PairsText},
	{"speedup", COLUMNS_VERDICT, FIGURE(test.speedup, RatioText)},
	{"interval", COLUMNS_VERDICT, IntervalText},
	{"verdict", COLUMNS_VERDICT, VerdictText},
	{"possible gain", COLUMNS_BOUNDS, BoundsText,
	 .explanation = "possible gain: the interval, as a change in tps."},
	{"failed", COLUMNS_FAILED, FIGURE(failed, ShareText),
	 "failed: the share of the transactions that failed. They do not count in tps or latency."},
	{"tps", COLUMNS_TPS, FIGURE(summary.ops_per_s, NumberText)},
	{"latency", COLUMNS_LATENCY, FIGURE(latency, NanosecondsText),
	 "latency: the mean time of a transaction, as the client saw it."},
	{"p99", COLUMNS_P99, FIGURE(latency_p99, NanosecondsText),
	 "p99: the 99th percentile of the transactions' latency."},
	{"CPU/txn", COLUMNS_SERVER_CPU, FIGURE(summary.cpu_per_op, NanosecondsText),
	 "CPU/txn: the CPU time of all the server's processes, per transaction."},
	{"spins/txn", COLUMNS_SERVER_WAITS, FIGURE(summary.spins, PerOperationText)},
	{"sleeps/txn", COLUMNS_SERVER_WAITS, FIGURE(summary.sleeps, PerOperationText)},
	{"ops/s", COLUMNS_OPS, FIGURE(summary.ops_per_s, NumberText),
	 "ops/s: acquisitions per second, in the median run."},
	{"spins/op", COLUMNS_EFFORT, FIGURE(summary.spins, PerOperationText), ABOUT_EFFORT},
	{"CPU/op", COLUMNS_EFFORT, FIGURE(summary.cpu_per_op, NanosecondsText), ABOUT_EFFORT},
	{"sleeps/op", COLUMNS_SLEEPS, FIGURE(summary.sleeps, PerOperationText)},
	{"switches/s", COLUMNS_SWITCHES, FIGURE(summary.switches, NumberText),
	 "switches/s: context switches per second."},
	{"p99.9 wait", COLUMNS_P999, FIGURE(summary.wait_p999, NanosecondsText),
	 "p99.9 wait: the 99.9th percentile of the waits, in the median run."},
	{"longest wait", COLUMNS_LONGEST_WAIT, FIGURE(summary.longest_wait, NanosecondsText),
	 "longest wait: the median of each run's longest timed wait for a lock."},
	{"fairness", COLUMNS_FAIRNESS, FIGURE(summary.fairness, FairnessText),
	 "fairness: 1 if all get equal shares, and 1/n if one of n gets all."},
	{"reads/s", COLUMNS_MODES, FIGURE(modes[MODE_READ].ops_per_s, NumberText), ABOUT_MODES},
	{"speedup", COLUMNS_MODES, FIGURE(modes[MODE_READ].speedup, RatioText)},
	{"longest", COLUMNS_MODES, FIGURE(modes[MODE_READ].wait_max, NanosecondsText),
	 ABOUT_MODE_WAITS},
	{"writes/s", COLUMNS_MODES, FIGURE(modes[MODE_WRITE].ops_per_s, NumberText)},
	{"speedup", COLUMNS_MODES, FIGURE(modes[MODE_WRITE].speedup, RatioText)},
	{"longest", COLUMNS_MODES, FIGURE(modes[MODE_WRITE].wait_max, NanosecondsText),
	 ABOUT_MODE_WAITS},
};

/* Write a result's entry in a column; NULL if it is unknown. */
static char *
EntryText(const CaseResult *result, const Column *column)
{
	if (column->describe)
		return column->describe(result);
	return column->text(*(const double *) ((const char *) result + column->offset));
}

/* List the columns of some sets, without those in which no result has an entry. */
static List *
ListColumns(const List *results, int sets)
{
	List *columns = NIL;

	for (const Column *column = Columns; column < Columns + lengthof(Columns); column++)
	{
		if (!(column->set & sets))
			continue;
		foreach_ptr (CaseResult, result, results)
			if (EntryText(result, column))
			{
				columns = lappend(columns, unconstify(Column *, column));
				break;
			}
	}
	return columns;
}

/* Write a heading.  That of a case says how its runs differ from what a reader would assume. */
static char *
HeadingText(const CaseResult *result, int by)
{
	bool some_idled = result->idle_clients > 0 && result->idle_clients <= result->workers;

	if (!(by & BY_WORKERS))
		return ResultName(result, by);
	return psprintf("%s%s%s%s", ResultName(result, by),
					result->crowded ? ", more than there are CPUs" : "",
					result->pinned > 0 ? ", each pinned to a CPU with its backend" : "",
					TextIf(some_idled, ", of which %.0f only idled", result->idle_clients));
}

/*
 * Make a table with some sets of columns.  The BY_ flags say what names a row, and what names the
 * headings between the rows.  With no flags for those, there are none.
 */
List *
ResultTable(const List *results, int sets, int heading_by, int row_by)
{
	List *columns = ListColumns(results, sets);
	TableRow *header = NewRow(list_make1(""));
	List *table = list_make1(header);
	const CaseResult *previous = NULL;

	foreach_ptr (Column, column, columns)
		header->entries = lappend(header->entries, column->header);

	foreach_ptr (CaseResult, result, results)
	{
		List *entries = list_make1(ResultName(result, row_by));

		if (heading_by && (previous == NULL || CompareResults(previous, result, heading_by) != 0))
			AddRow(table, list_make1(HeadingText(result, heading_by)));
		previous = result;
		foreach_ptr (Column, column, columns)
			entries = lappend(entries, EntryText(result, column));
		AddRow(table, entries);
	}
	return table;
}

static void
ExplainOnce(Document *document, const char *explanation, List **explained)
{
	if (explanation == NULL || HasText(*explained, explanation))
		return;
	AddLine(document, explanation);
	*explained = AppendNewText(*explained, explanation);
}

/* Say why some verdicts have no interval; NULL unless one has too few pairs for that. */
static char *
TooFewPairsText(const List *results)
{
	int needed = 0;

	foreach_ptr (CaseResult, result, JudgedResults(results))
		if (isnan(result->test.low) && result->test.pairs < result->summary.fewest_pairs)
			needed = Max(needed, result->summary.fewest_pairs);
	if (needed == 0)
		return NULL;
	return psprintf("There is no interval with fewer than %d pairs of runs.", needed);
}

/* Add a line on each column of such a table that needs one, unless that is in the list already. */
void
ExplainColumns(Document *document, const List *results, int sets, List **explained)
{
	foreach_ptr (Column, column, ListColumns(results, sets))
		ExplainOnce(document, column->explanation, explained);
	if (sets & COLUMNS_VERDICT)
		ExplainOnce(document, TooFewPairsText(results), explained);
	if ((sets & COLUMNS_VERDICT) && CountVerdicts(results).negligible)
		ExplainOnce(
			document,
			"negligible: a few cycles with one worker, which come from the CPU's pipeline and not from the lock.",
			explained);
}

/* Say what weakens a result's verdict, or why it has none. */
static char *
ResultNote(const Findings *findings, const CaseResult *result)
{
	const Summary *summary = &result->summary;
	List *notes = NIL;

	foreach_ptr (WarningKind, kind, findings->kinds)
		if (result->doubts & summary->doubts & kind->bit)
			AddText(notes, "%s in %d of %s", kind->name, CountWarned(summary->runs, kind->bit),
					Counted(list_length(summary->runs), "run"));
	if (result->unjudged != NOT_UNJUDGED && result->batch->baseline)
		AddText(notes, "no verdict: %s", UnjudgedText(result->unjudged, summary));
	return notes ? Joined(notes, "; ") : NULL;
}

/* Add a table of the results of one batch on one machine, unless it would have no figures. */
static void
AddFigures(Document *document, const Findings *findings, const List *results, int sets,
		   List **explained)
{
	List *table = ResultTable(results, sets, BY_WORKERS, BY_CANDIDATE);
	List *rows = list_copy_tail(table, 1);
	int place = 0;

	if (CountColumns(table) == 1)
		return;
	foreach_ptr (TableRow, row, rows)
		if ((sets & COLUMNS_VERDICT) && !IsHeading(row))
			row->note = ResultNote(findings, list_nth(results, place++));
	AddTable(document, table);
	ExplainColumns(document, results, sets, explained);
}

/* A section that has the same tables for each batch. */
typedef struct TableSection
{
	bool under_pgbench;
	const char *title;
	const char *introduction;
	int tables[4]; /* the sets of columns of each */
} TableSection;

static const TableSection TableSections[] = {
	{true,
	 "Under pgbench",
	 "A speedup is the ratio of the candidate's tps to the baseline's, over all their paired runs.",
	 {COLUMNS_PAIRS | COLUMNS_VERDICT | COLUMNS_BOUNDS,
	  COLUMNS_FAILED | COLUMNS_TPS | COLUMNS_LATENCY | COLUMNS_P99 | COLUMNS_SERVER_CPU,
	  COLUMNS_SERVER_WAITS | COLUMNS_SWITCHES,
	  COLUMNS_P999 | COLUMNS_LONGEST_WAIT | COLUMNS_FAIRNESS}},
	{false,
	 "Tables",
	 "An operation is one acquisition of the lock. A speedup is the median ratio of the baseline's time to the candidate's, over the rounds. With more workers than CPUs, a run measures the kernel's scheduler too.",
	 {COLUMNS_TIMES | COLUMNS_VERDICT, COLUMNS_MODES,
	  COLUMNS_OPS | COLUMNS_EFFORT | COLUMNS_SLEEPS | COLUMNS_SWITCHES,
	  COLUMNS_P999 | COLUMNS_LONGEST_WAIT | COLUMNS_FAIRNESS}},
};

static void
AddTableSection(Document *document, const Findings *findings, const TableSection *section)
{
	const char *introduction = section->introduction;
	List *explained = NIL;

	BeginSection(document, section->title);
	foreach_ptr (List, results, GroupResults(findings->results, BY_MACHINE | BY_BATCH))
	{
		const CaseResult *first = linitial(results);

		if (first->batch->under_pgbench != section->under_pgbench)
			continue;

		/* A section without any such batch stays empty, and so does not appear. */
		AddParagraph(document, introduction);
		introduction = NULL;

		AddHeading(document, BatchHeading(findings, first));
		for (size_t i = 0; i < lengthof(section->tables); i++)
			AddFigures(document, findings, results, section->tables[i], &explained);
	}
}

/* Add every figure of every result: those under pgbench, and then the microbenchmark's. */
void
AddTables(Document *document, const Findings *findings)
{
	for (size_t i = 0; i < lengthof(TableSections); i++)
		AddTableSection(document, findings, &TableSections[i]);
}

/*-------------------------------------------------------------------------
 *
 * speedups.c
 *	  A table of speedups, and its key.
 *
 * One axis has the cases, and the other the candidates and machines.  For one
 * candidate on one machine, the axes are the workloads and the worker counts.
 * The longer axis goes down the page.  Intervals are given if there is room.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "experiment/design.h"
#include "report/report.h"
#include "report/words.h"
#include "shared/texts.h"

static const char *const Marks[] = {"", "+", "-", "=", "?"};

char *
IntervalText(const StudyCell *cell)
{
	const char *low = RatioText(cell->ci_low);

	/* After a power of ten, a dash would look like a sign. */
	return low ? psprintf(strchr(low, 'e') ? "%s..%s" : "%s-%s", low, RatioText(cell->ci_high)) :
				 NULL;
}

const char *
VerdictClass(const StudyCell *cell)
{
	return cell->pipeline ? "pipeline" : VerdictNames[cell->verdict];
}

/* The BY_ flags in which some cells differ. */
static int
Differences(const List *cells)
{
	int differences = 0;

	foreach_ptr (StudyCell, cell, cells)
		for (int by = BY_CANDIDATE; by <= BY_LOAD; by <<= 1)
			if (CompareCells(cell, linitial(cells), by) != 0)
				differences |= by;
	return differences;
}

/* An open verdict shows its estimate like any other.  A case that was not run has no cell. */
static void
AddSpeedup(TableLine *line, const StudyCell *cell, bool with_interval, const char *no_doubt)
{
	const char *interval = cell && with_interval ? IntervalText(cell) : NULL;

	if (cell == NULL || cell->verdict == VERDICT_NONE)
		AddCell(line, cell ? "n/a" : "", NULL);
	else
		AddCell(line,
				psprintf("%s %s%s%s", RatioText(cell->speedup), TextIf(interval, "(%s)", interval),
						 cell->pipeline ? "~" : Marks[cell->verdict],
						 cell->doubts ? "!" : no_doubt),
				VerdictClass(cell));
}

/* Where the hammer's workers and pgbench's clients share a line or a column, it says "workers". */
static char *
GroupName(const List *group, int by)
{
	return CellName(FirstCell(group)->study->real_load ? llast(group) : linitial(group), by);
}

/* It has a cell for every line and column, so the caller must keep their product small. */
DocumentItem *
TableWithAxes(const List *cells, int down, int across, bool with_intervals)
{
	List *columns = GroupCells(cells, across);
	DocumentItem *table = NewItem(ITEM_TABLE, NULL);
	TableLine *line = AddLine(table, "");
	const char *no_doubt = "";

	foreach_ptr (StudyCell, cell, cells)
		no_doubt = cell->doubts ? " " : no_doubt;
	foreach_ptr (List, column, columns)
		AddCell(line, GroupName(column, across), NULL);

	foreach_ptr (List, row, GroupCells(cells, down))
	{
		line = AddLine(table, GroupName(row, down));
		foreach_ptr (List, column, columns)
			AddSpeedup(line, FindCell(row, linitial(column), across), with_intervals, no_doubt);
	}
	return table;
}

DocumentItem *
SpeedupTable(const List *cells)
{
	int differences = Differences(cells);
	int who = differences & (BY_CANDIDATE | BY_MACHINE);
	int one = who ? (differences & BY_STUDY) | BY_LOAD : BY_STUDY;
	int other = who ? who : BY_LOAD;
	bool longer = list_length(GroupCells(cells, one)) > list_length(GroupCells(cells, other));
	int down = longer ? one : other;
	int across = longer ? other : one;
	DocumentItem *table = TableWithAxes(cells, down, across, true);

	return FitsThePage(table) ? table : TableWithAxes(cells, down, across, false);
}

/* Such as "Speedup of tas over postgres (today's spinlock); n=12 pairs." */
static char *
CaptionText(const Findings *findings, const List *cells)
{
	const StudyCell *first = linitial(cells);
	const Study *study = first->study;
	int differences = Differences(cells);
	const char *baseline = BaselineName(findings);
	const char *what =
		study->baseline && study->baseline->name == baseline ? study->baseline->phrase : NULL;
	int alike = ~differences & ((differences & (BY_CANDIDATE | BY_MACHINE) ? BY_STUDY : 0) |
								(list_length(findings->machines) > 1 ? BY_MACHINE : 0));
	const char *lock = study->lock;
	int fewest = PG_INT32_MAX;
	int most = 0;

	foreach_ptr (StudyCell, cell, JudgedCells(cells))
	{
		fewest = Min(fewest, cell->pairs);
		most = Max(most, cell->pairs);
		lock = cell->study->real_load || SameText(lock, cell->study->lock) ? lock : NULL;
	}

	return psprintf("Speedup%s over %s%s%s%s; n=%s%s.",
					TextIf(!(differences & BY_CANDIDATE), " of %s", first->candidate->name),
					baseline, TextIf(what, " (%s)", what),
					TextIf(lock, ", with %s", Shortened(lock, REPORT_WIDTH)),
					TextIf(alike, " for %s", CellName(first, alike)),
					TextIf(fewest < most, "%d-", fewest), Counted(most, "pair"));
}

/* Each machine's verdicts share one risk, including those that are not in the table. */
static char *
MarksText(const Findings *findings, const List *cells)
{
	const char *meanings[] = {NULL, "faster", "slower",
							  psprintf("within %g%%", 100 * DEFAULT_MARGIN), "open"};
	Standings standings = CountVerdicts(cells);
	List *marks = NIL;

	for (Verdict verdict = VERDICT_FASTER; verdict < VERDICT_KINDS; verdict++)
		if (standings.counts[verdict] > 0)
			AddText(marks, "%s %s", Marks[verdict], meanings[verdict]);
	if (standings.pipeline)
		marks = lappend(marks, "~ a few cycles");
	return psprintf("Verdicts (%g%% %s): %s.", 100 * (1 - DEFAULT_ALPHA),
					list_length(findings->machines) > 1 ? "per machine" : "jointly",
					Joined(marks, ", "));
}

/* Some of the cells must have a verdict. */
void
AddSpeedupKey(DocumentSection *section, const Findings *findings, const List *cells)
{
	List *work = NIL;
	List *doubts = NIL;

	foreach_ptr (StudyCell, cell, JudgedCells(cells))
	{
		CHECK_FOR_INTERRUPTS();
		if (cell->study->work)
			work = AppendNewText(work, cell->study->work);
		foreach_ptr (char, kind, cell->doubts)
			doubts = list_length(doubts) < 100 ? AppendNewText(doubts, kind) : doubts;
	}

	AddItem(section, ITEM_LINE, CaptionText(findings, cells));
	AddItem(section, ITEM_LINE, MarksText(findings, cells));
	if (doubts)
		AddItem(section, ITEM_LINE, psprintf("! marks a warning: %s.", Enumerated(doubts, 3)));
	if (work)
		AddItem(section, ITEM_LINE, psprintf("Work in/out of the lock: %s.", Joined(work, ", ")));
}

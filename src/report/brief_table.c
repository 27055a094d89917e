/*-------------------------------------------------------------------------
 *
 * brief_table.c
 *	  The small table of speedups in the conclusion.
 *
 * A verdict has a contender, a study, a worker count and a machine, and the
 * table has room for about three columns.  So it shows a slice, and says which.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/cells.h"
#include "report/report.h"
#include "report/verdicts.h"
#include "report/words.h"

#define MAX_COLUMNS_SHOWN 6
#define NAME_WIDTH 40

/* The part of a cell's place that a line or a column fixes.  The rest is NULL or 0. */
typedef struct Slice
{
	const char *title;
	const Contender *contender;
	const Study *study;
	const Site *site;
	int workers;
} Slice;

static List *
AppendSlice(List *slices, Slice slice)
{
	return lappend(slices, memcpy(palloc(sizeof(Slice)), &slice, sizeof(Slice)));
}

/* One worker, a worker on each CPU, and the most there are. */
static List *
CountColumns(const Findings *findings)
{
	const Site *site = linitial(findings->sites);
	List *counts = ListCounts(findings->cells);
	List *columns = NIL;
	ListCell *each;

	foreach (each, counts)
	{
		int workers = lfirst_int(each);

		if (list_length(counts) <= COLUMNS_WITH_INTERVALS || workers == linitial_int(counts) ||
			workers == site->focus || workers == llast_int(counts))
			columns = AppendSlice(columns, (Slice){Counted(workers, ((Study *) linitial(findings->studies))->worker), .workers = workers});
	}
	return columns;
}

static List *
StudyColumns(const Findings *findings)
{
	List *columns = NIL;
	ListCell *each;

	foreach (each, findings->studies)
		columns = AppendSlice(columns, (Slice){((Study *) lfirst(each))->name, .study = lfirst(each)});
	return list_truncate(columns, COLUMNS_WITH_INTERVALS);
}

static List *
SiteColumns(const Findings *findings)
{
	List *columns = NIL;
	ListCell *each;

	foreach (each, findings->sites)
		columns = AppendSlice(columns, (Slice){((Site *) lfirst(each))->name, .site = lfirst(each)});
	return list_truncate(columns, MAX_COLUMNS_SHOWN);
}

/* A line for each rival, or for each rival in each study. */
static List *
ListLines(const Findings *findings, const List *rivals, bool by_study)
{
	List *lines = NIL;
	ListCell *rival;
	ListCell *each;

	foreach (rival, rivals)
	{
		const Contender *contender = lfirst(rival);
		const char *name = Shortened(contender->name, NAME_WIDTH);
		List *studies = by_study ? GroupCells(contender->cells, SameStudy) : NIL;

		if (!by_study)
			lines = AppendSlice(lines, (Slice){name, contender});
		foreach (each, studies)
		{
			const Study *study = ((StudyCell *) linitial(lfirst(each)))->study;

			lines = AppendSlice(lines, (Slice){list_length(findings->studies) == 1 ? name :
											   list_length(rivals) == 1			   ? study->short_name :
																					 psprintf("%s, %s", name, study->short_name),
											   contender, study});
		}
	}
	return lines;
}

static const StudyCell *
CellAt(const Findings *findings, const Slice *line, const Slice *column)
{
	const Site *site = column->site ? column->site : linitial(findings->sites);

	return FindCell(line->contender, site, line->study ? line->study : column->study,
					column->workers ? column->workers : site->focus);
}

/* "with 2 workers", for a table whose columns do not say. */
static char *
FocusText(const Findings *findings, const List *shown)
{
	List *counts = ListCounts(shown);
	List *each_site = NIL;
	ListCell *each;

	if (list_length(counts) == 1)
		return psprintf(" with %s", Counted(linitial_int(counts), ((StudyCell *) linitial(shown))->study->worker));
	foreach (each, findings->sites)
		each_site = lappend(each_site, psprintf("%d", ((Site *) lfirst(each))->focus));
	return psprintf(" with %s workers", Enumerated(each_site, MAX_COLUMNS_SHOWN));
}

static char *
PairsText(const List *cells)
{
	int fewest = PG_INT32_MAX;
	int most = 0;
	ListCell *each;

	foreach (each, cells)
	{
		fewest = Min(fewest, ((StudyCell *) lfirst(each))->pairs);
		most = Max(most, ((StudyCell *) lfirst(each))->pairs);
	}
	return fewest == most ? Counted(most, "pair") : psprintf("%d to %d pairs", fewest, most);
}

/* Each machine's verdicts share one risk, including those that the table has no room for. */
static const char *
JointConfidence(const Findings *findings)
{
	return list_length(findings->sites) > 1 ? " (a machine's intervals all hold together at 95%)" :
											  " (all intervals hold together at 95%)";
}

#define FEW_RIVALS 3

static int
CompareNumbers(const ListCell *a, const ListCell *b)
{
	return ((const Contender *) lfirst(a))->number - ((const Contender *) lfirst(b))->number;
}

/* A few stay in the order given.  Of many, the table may show only the most notable. */
static List *
RivalsInOrder(const Findings *findings)
{
	List *rivals = list_copy(findings->rivals);

	if (!findings->tuning && list_length(rivals) <= FEW_RIVALS)
		list_sort(rivals, CompareNumbers);
	return rivals;
}

/* *shown is set to the cells that the table has. */
void
AddBriefTable(DocumentSection *brief, const Findings *findings, int most_lines, List **shown)
{
	List *rivals = RivalsInOrder(findings);
	bool by_site = list_length(findings->sites) > 1;
	bool by_count = !by_site && (list_length(findings->studies) == 1 || list_length(rivals) == 1 ||
								 list_length(rivals) * list_length(findings->studies) <= most_lines);
	List *columns = by_site ? SiteColumns(findings) : by_count ? CountColumns(findings) :
																 StudyColumns(findings);
	List *lines = ListLines(findings, rivals, by_site || by_count);
	bool intervals = list_length(columns) <= COLUMNS_WITH_INTERVALS;
	DocumentItem table = {ITEM_TABLE};
	TableLine *header = AddLine(&table, "");
	int left_out = 0;
	ListCell *line;
	ListCell *column;

	*shown = NIL;
	foreach (column, columns)
		AddCell(header, psprintf("%s  ", Shortened(((Slice *) lfirst(column))->title, intervals ? 16 : 7)), NULL);

	foreach (line, lines)
	{
		List *cells = NIL;
		TableLine *added;

		foreach (column, columns)
			cells = lappend(cells, unconstify(StudyCell *, CellAt(findings, lfirst(line), lfirst(column))));
		while (cells && (llast(cells) == NULL || ((StudyCell *) llast(cells))->verdict == VERDICT_NONE))
			cells = list_delete_last(cells);
		if (cells == NIL || list_length(table.lines) > most_lines)
		{
			left_out += cells != NIL;
			continue;
		}

		added = AddLine(&table, ((Slice *) lfirst(line))->title);
		foreach (column, columns)
		{
			const StudyCell *cell = CellAt(findings, lfirst(line), lfirst(column));

			AddVerdictCell(added, cell, intervals);
			if (cell && cell->verdict != VERDICT_NONE)
				*shown = lappend(*shown, unconstify(StudyCell *, cell));
		}
	}

	if (*shown == NIL)
		return;
	AddItem(brief, ITEM_TABLE, NULL)->lines = table.lines;
	AddItem(brief, ITEM_NOTE,
			psprintf("Speedup%s over %s%s, from %s of runs%s: %s.%s",
					 list_length(rivals) == 1 ? psprintf(" of %s", ((Contender *) linitial(rivals))->name) : "",
					 BaselineName(findings), by_count ? "" : FocusText(findings, *shown),
					 PairsText(*shown), intervals ? JointConfidence(findings) : "", MarksText(*shown),
					 left_out > 0 ? psprintf(" The report has %s.", Counted(left_out, "more line")) : ""));
}

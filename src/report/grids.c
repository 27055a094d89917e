/*-------------------------------------------------------------------------
 *
 * grids.c
 *	  Every verdict at a glance: candidates against worker counts, or else machines side by side.
 *
 * Machines' costs cannot be compared, so these tables have speedups only.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/report.h"

/* A table has an entry for each row and column, even if most are empty, so wider ones are split. */
#define COUNTS_PER_GRID 6
#define MACHINES_PER_GRID 3

static const char *const Marks[] = {"", "+", "-", "=", "?"};

/* Say how sure a report's intervals are. */
char *
ConfidenceText(const Findings *findings)
{
	return psprintf("%g%% joint confidence%s", CONFIDENCE,
					list_length(findings->machines) > 1 ? " for each machine" : "");
}

static List *
MakeGrid(const List *cells, int down, int across, bool with_intervals)
{
	List *columns = GroupCells(cells, across);
	TableRow *row = NewRow(list_make1(""));
	List *grid = list_make1(row);

	foreach_ptr (List, column, columns)
		row->entries = lappend(row->entries, CellName(linitial(column), across));
	foreach_ptr (List, alike, GroupCells(cells, down))
	{
		grid = lappend(grid, row = NewRow(list_make1(CellName(linitial(alike), down))));
		foreach_ptr (List, column, columns)
		{
			const Cell *cell = FindCell(alike, linitial(column), across);
			const char *interval = cell && with_intervals ? IntervalText(cell) : NULL;

			AddText(row->classes, "%s",
					cell == NULL	   ? "" :
					cell->own.pipeline ? "pipeline" :
										 VerdictNames[cell->test.verdict]);
			AddText(row->entries, "%s",
					TextIf(cell, "%s %s%s%s", RatioText(cell->test.speedup),
						   TextIf(interval, "(%s)", interval),
						   cell->own.pipeline ? "~" : Marks[cell->test.verdict],
						   cell->doubts ? "!" : ""));
		}
	}
	return grid;
}

void
AddGrids(Document *document, const Findings *findings)
{
	bool several = list_length(findings->machines) > 1;
	int down = several ? BY_LOAD : BY_CANDIDATE;
	int across = several ? BY_MACHINE : BY_WORKERS;
	int width = several ? MACHINES_PER_GRID : COUNTS_PER_GRID;

	if (findings->lead == NULL)
		return;
	BeginSection(document, several ? "Machines side by side" : "Verdicts");
	AddParagraph(document, several ? AgreementText(findings, true) : NULL);
	AddParagraph(
		document,
		psprintf(
			"Speedups over %s, with %s%s. The verdicts are + for faster, - for slower, = for within %g%%, ? for inconclusive, and ~ for negligible. ! marks a verdict whose runs had a warning.",
			BaselineName(findings), ConfidenceText(findings),
			TextIf(findings->lead->checks,
				   " (in the checks, that confidence is for each verdict alone)"),
			100 * DEFAULT_MARGIN));

	foreach_ptr (
		List, cells,
		GroupCells(JudgedCells(findings->cells), several ? BY_CANDIDATE | BY_BATCH : BY_BATCH))
	{
		List *columns = GroupCells(cells, across);

		AddHeading(document, several ? CellName(linitial(cells), BY_CANDIDATE | BY_BATCH) :
									   BatchTitle(FirstCell(cells)->batch));
		for (int i = 0; i < list_length(columns); i += width)
		{
			List *grid = MakeGrid(JoinGroups(columns, i, width), down, across, true);

			AddTable(document, FitsThePage(grid) ?
								   grid :
								   MakeGrid(JoinGroups(columns, i, width), down, across, false));
		}
	}
}

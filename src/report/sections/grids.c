/*-------------------------------------------------------------------------
 *
 * grids.c
 *	  Tables of all verdicts: candidates against worker counts, or else machines side by side.
 *
 * Times from different machines cannot be compared, so these tables have only speedups.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/findings.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/cautions.h"
#include "report/sections/grids.h"
#include "report/sections/phrases.h"

/* A table has an entry for each row and column, even if most are empty, so wider ones are split. */
#define COUNTS_PER_GRID 6
#define MACHINES_PER_GRID 3

static const char *const Marks[VERDICT_KINDS] = {
	[VERDICT_NONE] = "",		[VERDICT_FASTER] = "+",		  [VERDICT_SLOWER] = "-",
	[VERDICT_EQUIVALENT] = "=", [VERDICT_INCONCLUSIVE] = "?",
};

/* Add one entry to a row, with the class that the page styles it by.  NULL leaves it empty. */
static void
AddEntry(TableRow *row, const CaseResult *result, bool with_interval)
{
	const char *interval;
	bool negligible;

	if (result == NULL)
	{
		row->classes = lappend(row->classes, "");
		row->entries = lappend(row->entries, "");
		return;
	}

	interval = with_interval ? IntervalText(result) : NULL;
	negligible = result->summary.negligible;
	AddText(row->classes, "%s", negligible ? "negligible" : VerdictName(result->test.verdict));
	AddText(row->entries, "%s %s%s%s", RatioText(result->test.speedup),
			TextIf(interval, "(%s)", interval), negligible ? "~" : Marks[result->test.verdict],
			result->doubts ? "!" : "");
}

/* Make a table whose rows and columns are told apart by these BY_ flags. */
static List *
MakeGrid(const List *results, int down, int across, bool with_intervals)
{
	List *columns = GroupResults(results, across);
	TableRow *header = NewRow(list_make1(""));
	List *grid = list_make1(header);

	foreach_ptr (List, column, columns)
		header->entries = lappend(header->entries, ResultName(linitial(column), across));
	foreach_ptr (List, alike, GroupResults(results, down))
	{
		TableRow *row = NewRow(list_make1(ResultName(linitial(alike), down)));

		foreach_ptr (List, column, columns)
			AddEntry(row, FindResult(alike, linitial(column), across), with_intervals);
		grid = lappend(grid, row);
	}
	return grid;
}

/* Add a grid in parts of so many columns.  A part has the intervals if they fit. */
static void
AddGrid(Document *document, const List *results, int down, int across, int most_columns)
{
	List *columns = GroupResults(results, across);

	for (int i = 0; i < list_length(columns); i += most_columns)
	{
		List *part = JoinGroups(columns, i, most_columns);
		List *grid = MakeGrid(part, down, across, true);

		if (!FitsThePage(grid))
			grid = MakeGrid(part, down, across, false);
		AddTable(document, grid);
	}
}

static char *
GridKeyText(const Findings *findings)
{
	return psprintf(
		"Speedups over %s, with %s%s. The verdicts are + for faster, - for slower, = for within %g%%, ? for inconclusive, and ~ for negligible. ! marks a verdict whose runs had a warning.",
		BaselineName(findings), ConfidenceText(findings),
		TextIf(findings->lead->checks, " (the checks have that confidence %s)",
			   findings->tuning ? "each alone" : "apart from the other verdicts"),
		100 * DEFAULT_MARGIN);
}

void
AddGrids(Document *document, const Findings *findings)
{
	List *judged = JudgedResults(findings->results);

	if (findings->lead == NULL)
		return;

	if (list_length(findings->machines) > 1)
	{
		BeginSection(document, "Machines side by side");
		AddParagraph(document, AgreementText(findings, true));
		AddParagraph(document, GridKeyText(findings));
		foreach_ptr (List, results, GroupResults(judged, BY_CANDIDATE | BY_BATCH))
		{
			AddHeading(document, ResultName(linitial(results), BY_CANDIDATE | BY_BATCH));
			AddGrid(document, results, BY_LOAD, BY_MACHINE, MACHINES_PER_GRID);
		}
	}
	else
	{
		BeginSection(document, "Verdicts");
		AddParagraph(document, GridKeyText(findings));
		foreach_ptr (List, results, GroupResults(judged, BY_BATCH))
		{
			AddHeading(document, BatchTitle(FirstResult(results)->batch));
			AddGrid(document, results, BY_CANDIDATE, BY_WORKERS, COUNTS_PER_GRID);
		}
	}
}

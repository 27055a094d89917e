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
MakeGrid(const List *results, int down, int across, bool with_intervals)
{
	List *columns = GroupResults(results, across);
	TableRow *row = NewRow(list_make1(""));
	List *grid = list_make1(row);

	foreach_ptr (List, column, columns)
		row->entries = lappend(row->entries, ResultName(linitial(column), across));
	foreach_ptr (List, alike, GroupResults(results, down))
	{
		grid = lappend(grid, row = NewRow(list_make1(ResultName(linitial(alike), down))));
		foreach_ptr (List, column, columns)
		{
			const CaseResult *result = FindResult(alike, linitial(column), across);
			const char *interval = result && with_intervals ? IntervalText(result) : NULL;

			AddText(row->classes, "%s",
					result == NULL			   ? "" :
					result->summary.negligible ? "pipeline" :
												 VerdictNames[result->test.verdict]);
			AddText(row->entries, "%s",
					TextIf(result, "%s %s%s%s", RatioText(result->test.speedup),
						   TextIf(interval, "(%s)", interval),
						   result->summary.negligible ? "~" : Marks[result->test.verdict],
						   result->doubts ? "!" : ""));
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

	foreach_ptr (List, results,
				 GroupResults(JudgedResults(findings->results),
							  several ? BY_CANDIDATE | BY_BATCH : BY_BATCH))
	{
		List *columns = GroupResults(results, across);

		AddHeading(document, several ? ResultName(linitial(results), BY_CANDIDATE | BY_BATCH) :
									   BatchTitle(FirstResult(results)->batch));
		for (int i = 0; i < list_length(columns); i += width)
		{
			List *grid = MakeGrid(JoinGroups(columns, i, width), down, across, true);

			AddTable(document, FitsThePage(grid) ?
								   grid :
								   MakeGrid(JoinGroups(columns, i, width), down, across, false));
		}
	}
}

/*-------------------------------------------------------------------------
 *
 * passes.c
 *	  What pgbench's clients saw of each candidate, and how they were run.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/report.h"
#include "report/words.h"
#include "shared/texts.h"

#define BY_CASE (BY_MACHINE | BY_STUDY | BY_WORKERS)

static const char *const Headers[] = {"passes/s", "failed", "latency", "p99",
									  "CPU/pass", "fair",	"max spin"};

static char *
ShareText(double share)
{
	if (share > 0 && share < 0.0001)
		return "<0.01%";
	return share >= 0 && share <= 1 ? psprintf("%.*g%%", share < 0.995 ? 2 : 3, 100 * share) : NULL;
}

/* A text for each header, which is NULL where the figure is unknown. */
static List *
ListFigures(const StudyCell *cell)
{
	return list_concat(list_make4(NumberText(cell->ops_per_s), ShareText(cell->passes.failed),
								  NanosecondsText(cell->passes.latency),
								  NanosecondsText(cell->passes.latency_p99)),
					   list_make3(NanosecondsText(cell->passes.cpu), FairnessText(cell->fairness),
								  NanosecondsText(cell->longest_wait)));
}

/* A line for each of some cells, under the name of its case.  A column that nobody has is left out.
 */
DocumentItem *
PassesTable(const Findings *findings, const List *cells)
{
	List *cases = GroupCells(cells, BY_CASE);
	bool several = list_length(cases) > 1;
	DocumentItem *table = NewItem(ITEM_TABLE, NULL);
	TableLine *line = AddLine(table, several ? "" : CellName(linitial(cells), BY_WORKERS));
	bool known[lengthof(Headers)] = {0};

	foreach_ptr (StudyCell, cell, cells)
		foreach_ptr (char, figure, ListFigures(cell))
			known[foreach_current_index(figure)] |= figure != NULL;
	for (size_t i = 0; i < lengthof(Headers); i++)
		if (known[i])
			AddCell(line, Headers[i], NULL);

	foreach_ptr (List, alike, cases)
	{
		if (several)
			AddLine(table, CaseName(findings, linitial(alike)));
		foreach_ptr (StudyCell, cell, alike)
		{
			line = AddLine(table, cell->candidate->name);
			foreach_ptr (char, figure, ListFigures(cell))
				if (known[foreach_current_index(figure)])
					AddCell(line, figure, NULL);
		}
	}
	return table;
}

/* The cells that a brief has the passes of: the case in which the most failed, or else this one's.
 */
List *
CaseForBrief(const Findings *findings, const StudyCell *quoted)
{
	List *cells = NIL;

	foreach_ptr (StudyCell, cell, RealLoadCells(findings->cells))
		if (cell->passes.failed > fmax(quoted->passes.failed, 0))
			quoted = cell;
	foreach_ptr (StudyCell, cell, findings->cells)
		if (CompareCells(cell, quoted, BY_CASE) == 0)
			cells = lappend(cells, cell);
	return cells;
}

/* A sentence on each way in which the clients were not run and counted as by plain pgbench. */
List *
ListClientNotes(const Findings *findings)
{
	List *notes = NIL;

	foreach_ptr (StudyCell, cell, RealLoadCells(findings->cells))
	{
		if (cell->base != cell || list_length(notes) >= 10)
			continue;
		if (cell->passes.pinned)
			notes =
				AppendNewText(notes, psprintf("With %s, each was pinned to a CPU with its backend.",
											  CellName(cell, BY_WORKERS)));
		if (cell->passes.idle_clients > 0 && cell->passes.idle_clients <= cell->workers)
			notes = AppendNewText(notes,
								  psprintf("Of %s, %.0f only idled, and did not count.",
										   CellName(cell, BY_WORKERS), cell->passes.idle_clients));
	}
	return notes;
}

DocumentSection *
PassesSection(const Findings *findings)
{
	DocumentSection *section = NewSection("Passes");
	List *cells = RealLoadCells(findings->cells);

	if (cells == NIL)
		return section;
	AddItem(
		section, ITEM_PARAGRAPH,
		"A pass is one run of the script by one client. One that failed is not in passes/s, nor in the mean latency and its 99th percentile, which are as the client saw them. CPU/pass is the time of all the server's processes. Fairness is 1 if all clients are equally fast, and max spin is the longest wait for a spinlock; both are the median run's.");
	section->items = lappend(section->items, PassesTable(findings, cells));
	return section;
}

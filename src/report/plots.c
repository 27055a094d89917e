/*-------------------------------------------------------------------------
 *
 * plots.c
 *	  The page's plots: their titles and legends, and the numbers for the command to draw.
 *
 * A plot is a comment in the page, "<!--plot KIND ARGUMENTS", with a line for each point,
 * and a marker is "<!--marker NUMBER-->".  Results/Page.pm replaces both.  All text is
 * escaped, so none can pass for one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/report.h"

#define MAX_BUCKETS 10000
#define ROW_NAME_WIDTH 34

/* Add a figure, unless it has no points. */
void
AddFigure(Document *document, const char *title, const char *note, const char *kind,
		  const List *points)
{
	if (points)
		AddToPage(
			document,
			psprintf(
				"<figure><figcaption><strong>%s</strong> %s</figcaption>\n<!--plot %s\n%s\n--></figure>\n",
				Escaped(title), Escaped(note), kind, Joined(points, "\n")));
}

/* Return the number of the marker that a cell has, if markers stand for candidates, or for
 * machines. */
static int
MarkerOf(const Cell *cell, int by)
{
	return by == BY_MACHINE ? cell->machine->number : cell->candidate->number;
}

/* Add a legend, given the numbers of some markers and what each stands for. */
void
AddMarkers(Document *document, const List *markers, const List *names)
{
	AddToPage(document, "<p class=\"legend\">");
	foreach_ptr (char, name, names)
		AddToPage(document,
				  psprintf("<span><!--marker %d--> %s</span> ",
						   list_nth_int(markers, foreach_current_index(name)), Escaped(name)));
	AddToPage(document, "</p>\n");
}

static void
AddLegend(Document *document, const List *cells, int by)
{
	List *markers = NIL;
	List *names = NIL;

	foreach_ptr (List, alike, GroupCells(cells, by))
	{
		markers = lappend_int(markers, MarkerOf(linitial(alike), by));
		names = lappend(names, CellName(linitial(alike), by));
	}
	AddMarkers(document, markers, names);
}

/* Write a point as its marker, its place, its speedup and the ends of its interval. */
static char *
SpeedupPoint(const Cell *cell, int by, int place)
{
	double speedup = cell->test.speedup;

	return psprintf("%d %d %g %g %g", MarkerOf(cell, by), place, speedup,
					fmin(cell->test.low, speedup), fmax(cell->test.high, speedup));
}

/* Add the plot of the speedups that decide, with a row for each case. */
void
AddOpeningPlot(Document *document, const Findings *findings)
{
	List *cells = JudgedCells(findings->decisive);
	int marker_by = list_length(findings->machines) > 1 ? BY_MACHINE : BY_CANDIDATE;
	int row_by = (Differences(cells) & (BY_CANDIDATE | BY_BATCH) & ~marker_by) | BY_LOAD;
	List *points = NIL;

	if (cells == NIL)
		return;
	foreach_ptr (List, row, GroupCells(cells, row_by))
		foreach_ptr (Cell, cell, row)
			AddText(points, "%s %s", SpeedupPoint(cell, marker_by, foreach_current_index(row)),
					Escaped(Shortened(CellName(cell, row_by), ROW_NAME_WIDTH)));
	AddLegend(document, cells, marker_by);
	AddFigure(document, psprintf("Speedup over %s", BaselineName(findings)),
			  "With its interval. Anything under 1/8 is drawn at 1/8.", "forest", points);
}

/* Add the plot of one mode's waits in one case. */
static void
AddWaitsFigure(Document *document, const List *cells, AccessMode mode, const char *whose)
{
	List *points = NIL;

	foreach_ptr (Cell, cell, cells)
		foreach_ptr (Json, buckets, cell->modes[mode].histograms)
			foreach_ptr (char, ns, KeysOf(buckets, MAX_BUCKETS))
				if (ns[strspn(ns, "0123456789")] == '\0' && NumberOf(buckets, ns) > 0)
					AddText(points, "%d %.15g %.15g", cell->candidate->number,
							fmin(strtod(ns, NULL), 1e15), NumberOf(buckets, ns));
	AddFigure(document, psprintf("%s with %s", whose, CellName(linitial(cells), BY_WORKERS)),
			  "Share of the acquisitions that waited at least this long.", "waits", points);
}

/* Add the plots of one batch on one machine. */
static void
AddBatchPlots(Document *document, const List *cells)
{
	const Cell *first = linitial(cells);
	char *axis = psprintf("%ss %d", first->batch->worker, first->machine->cpus);
	List *counts = GroupCells(cells, BY_WORKERS);
	List *focus = llast(counts);
	List *rates = NIL, *speedups = NIL, *switches = NIL;
	bool has_readers = false;

	foreach_ptr (List, count, counts)
		focus = FirstCell(count)->workers == first->machine->focus ? count : focus;
	foreach_ptr (Cell, cell, cells)
	{
		const Summary *own = &cell->own;

		if (isfinite(1e9 / own->q1))
			AddText(rates, "%d %d %g %g %g", cell->candidate->number, cell->workers,
					1e9 / own->median, 1e9 / own->q3, 1e9 / own->q1);
		if (cell->test.verdict != VERDICT_NONE)
			speedups = lappend(speedups, SpeedupPoint(cell, BY_CANDIDATE, cell->workers));
		if (isfinite(own->switches))
			AddText(switches, "%d %d %g", cell->candidate->number, cell->workers,
					fmax(own->switches, 1));
		has_readers |= cell->modes[MODE_READ].histograms != NIL;
	}

	AddLegend(document, cells, BY_CANDIDATE);
	AddToPage(document, "<div class=\"plots\">");
	AddFigure(document, "Throughput",
			  psprintf("%s per second: the median, and the middle half of the runs.",
					   first->batch->real_load ? "Transactions" : "Acquisitions"),
			  psprintf("throughput %s", axis), rates);
	AddFigure(document, "Speedup", "With its interval. Anything under 1/8 is drawn at 1/8.",
			  psprintf("speedup %s", axis), speedups);
	AddWaitsFigure(document, focus, MODE_READ, "Readers' waits");
	AddWaitsFigure(document, focus, MODE_WRITE, has_readers ? "Writers' waits" : "Waits");
	AddFigure(document, "Context switches", "Per second. Zero is drawn as 1.",
			  psprintf("switches %s", axis), switches);
	AddToPage(document, "</div>\n");
}

void
AddPlots(Document *document, const Findings *findings)
{
	BeginSection(document, "Plots");
	foreach_ptr (List, cells, GroupCells(findings->cells, BY_MACHINE | BY_BATCH))
	{
		AddToPage(document,
				  psprintf("<h3>%s</h3>\n", Escaped(BatchHeading(findings, linitial(cells)))));
		AddBatchPlots(document, cells);
	}
}

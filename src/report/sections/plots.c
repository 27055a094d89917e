/*-------------------------------------------------------------------------
 *
 * plots.c
 *	  The page's plots: their titles and legends, and the numbers for the command to draw.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/figure.h"
#include "report/sections/phrases.h"
#include "report/sections/plots.h"

#define MAX_BUCKETS 10000
#define MAX_POINTS 200
#define ROW_NAME_WIDTH 34

/* Return the number of a result's marker.  Markers stand either for candidates or for machines. */
static int
MarkerOf(const CaseResult *result, int by)
{
	return by == BY_MACHINE ? result->machine->number : result->candidate->number;
}

static void
AddLegend(Document *document, const List *results, int by)
{
	List *markers = NIL;
	List *names = NIL;

	foreach_ptr (List, alike, GroupResults(results, by))
	{
		markers = lappend_int(markers, MarkerOf(linitial(alike), by));
		names = lappend(names, ResultName(linitial(alike), by));
	}
	AddMarkers(document, markers, names);
}

/* Write a point as its marker, its place, its speedup and the ends of its interval. */
static char *
SpeedupPoint(const CaseResult *result, int by, int place)
{
	double speedup = result->test.speedup;

	return psprintf("%d %d %g %g %g", MarkerOf(result, by), place, speedup,
					fmin(result->test.low, speedup), fmax(result->test.high, speedup));
}

/* Add the plot of the speedups that decide, with a row for each case. */
void
AddOpeningPlot(Document *document, const Findings *findings)
{
	List *results = JudgedResults(findings->decisive);
	int marker_by = list_length(findings->machines) > 1 ? BY_MACHINE : BY_CANDIDATE;
	int row_by = (Differences(results) & (BY_CANDIDATE | BY_BATCH) & ~marker_by) | BY_LOAD;
	List *points = NIL;

	if (results == NIL)
		return;
	foreach_ptr (List, row, GroupResults(results, row_by))
		foreach_ptr (CaseResult, result, row)
			AddText(points, "%s %s", SpeedupPoint(result, marker_by, foreach_current_index(row)),
					Escaped(Shortened(ResultName(result, row_by), ROW_NAME_WIDTH)));
	AddLegend(document, results, marker_by);
	AddFigure(document, psprintf("Speedup over %s", BaselineName(findings)),
			  "With its interval. Anything under 1/8 is drawn at 1/8.", "forest", points);
}

/* Add the plot of one mode's waits in one case. */
static void
AddWaitsFigure(Document *document, const List *results, AccessMode mode, const char *whose)
{
	List *points = NIL;

	foreach_ptr (CaseResult, result, results)
		foreach_ptr (Json, buckets, result->modes[mode].histograms)
			foreach_ptr (char, ns, KeysOf(buckets, MAX_BUCKETS))
				if (ns[strspn(ns, "0123456789")] == '\0' && NumberOf(buckets, ns) > 0)
					AddText(points, "%d %.15g %.15g", result->candidate->number,
							fmin(strtod(ns, NULL), 1e15), NumberOf(buckets, ns));
	AddFigure(document, psprintf("%s with %s", whose, ResultName(linitial(results), BY_WORKERS)),
			  "Share of the acquisitions that waited at least this long.", "waits", points);
}

/* Add the plot of the throughput over time in one case under pgbench. */
static void
AddCourseFigure(Document *document, const List *results)
{
	List *points = NIL;

	foreach_ptr (CaseResult, result, results)
		foreach_ptr (Json, point, list_truncate(ItemsOf(result->item, "course"), MAX_POINTS))
			if (NumberOf(point, "seconds") > 0 && NumberOf(point, "tps") >= 0)
				AddText(points, "%d %g %g", result->candidate->number,
						fmin(NumberOf(point, "seconds"), 1e9), fmin(NumberOf(point, "tps"), 1e15));
	AddFigure(document,
			  psprintf("Throughput over time with %s", ResultName(linitial(results), BY_WORKERS)),
			  "Transactions per second, by the time for which the server has run the load.",
			  "course", points);
}

/* Add the plots of one batch on one machine. */
static void
AddBatchPlots(Document *document, const List *results)
{
	const CaseResult *first = linitial(results);
	char *axis = psprintf("%ss %d", WorkerNoun(first->batch->under_pgbench), first->machine->cpus);
	List *counts = GroupResults(results, BY_WORKERS);
	List *focus = llast(counts); /* the case whose waits are plotted */
	List *rates = NIL, *speedups = NIL, *switches = NIL;
	bool has_readers = false;

	foreach_ptr (List, count, counts)
		if (FirstResult(count)->workers == first->machine->plotted_workers)
			focus = count;
	foreach_ptr (CaseResult, result, results)
	{
		const Summary *own = &result->summary;

		if (isfinite(1e9 / own->q1))
			AddText(rates, "%d %d %g %g %g", result->candidate->number, result->workers,
					1e9 / own->median, 1e9 / own->q3, 1e9 / own->q1);
		if (result->test.verdict != VERDICT_NONE)
			speedups = lappend(speedups, SpeedupPoint(result, BY_CANDIDATE, result->workers));
		if (isfinite(own->switches))
			AddText(switches, "%d %d %g", result->candidate->number, result->workers,
					fmax(own->switches, 1));
		has_readers |= result->modes[MODE_READ].histograms != NIL;
	}

	AddLegend(document, results, BY_CANDIDATE);
	AddToPage(document, "<div class=\"plots\">");
	AddFigure(document, "Throughput",
			  psprintf("%s per second: the median, and the middle half of the runs.",
					   first->batch->under_pgbench ? "Transactions" : "Acquisitions"),
			  psprintf("throughput %s", axis), rates);
	AddFigure(document, "Speedup", "With its interval. Anything under 1/8 is drawn at 1/8.",
			  psprintf("speedup %s", axis), speedups);
	foreach_ptr (List, count, counts)
		AddCourseFigure(document, count);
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
	foreach_ptr (List, results, GroupResults(findings->results, BY_MACHINE | BY_BATCH))
	{
		AddToPage(document,
				  psprintf("<h3>%s</h3>\n", Escaped(BatchHeading(findings, linitial(results)))));
		AddBatchPlots(document, results);
	}
}

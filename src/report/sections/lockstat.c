/*-------------------------------------------------------------------------
 *
 * lockstat.c
 *	  The report of "spinstress lockstat": which lock or cache line is the first bottleneck.
 *
 * It is made from lockstat.json.  The command adds the keys "repeat" and "next", each with a
 * command line, and "next_purpose".
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/compat.h"
#include "report/model/record.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/figure.h"
#include "report/sections/bottleneck.h"
#include "report/sections/cache_lines.h"
#include "report/sections/lock_table.h"
#include "report/sections/lockstat.h"
#include "report/sections/machines.h"
#include "report/sections/phrases.h"
#include "shared/texts.h"

#define ESTIMATE_MARKER 1
#define MEASURED_MARKER 2

/*
 * Add the plot of the bottleneck's range, and of the runs that were made here.  Its first point has
 * the bottleneck's three figures, and its argument is the tps of one client alone.
 */
static void
AddEstimatePlot(Document *document, const Json *profile)
{
	const Json *bottleneck = Member(profile, "bottleneck");
	double alone = NumberOf(Member(profile, "counting"), "alone_per_second");
	double tps = NumberOf(bottleneck, "tps");
	double low = NumberOf(bottleneck, "tps_low");
	double high = NumberOf(bottleneck, "tps_high");
	List *points = NIL;

	if (!(alone > 0 && tps > 0 && low > 0 && high > 0))
		return;

	AddText(points, "%d 0 %g %g %g", ESTIMATE_MARKER, tps, low, high);
	foreach_ptr (Json, run, ItemsOf(Member(profile, "scaling"), "runs"))
		if (NumberOf(run, "clients") > 0 && NumberOf(run, "tps") > 0)
			AddText(points, "%d %g %g", MEASURED_MARKER, NumberOf(run, "clients"),
					NumberOf(run, "tps"));

	AddMarkers(document, list_make2_int(ESTIMATE_MARKER, MEASURED_MARKER),
			   list_make2("expected, with its range",
						  "measured here, where the clients may outnumber the CPUs"));
	AddFigure(
		document, "Expected throughput on a large machine",
		"In tps. The estimate assumes a CPU for each client. A real server approaches its limit more gradually.",
		psprintf("estimate %g", alone), points);
}

static const char *
NextPurpose(const Json *profile)
{
	char *purpose = TextOf(profile, "next_purpose");

	if (SameText(purpose, "microbenchmark"))
		return "To run the microbenchmark with this pattern of use on a large machine:";
	if (SameText(purpose, "scale"))
		return "To spread the load over more rows, and see what limits it then:";
	if (SameText(purpose, "pooler"))
		return "To see what limits the load if its connections are kept, as a pooler does:";
	return "To see whether a real server has this wait, and what to do about it, run there:";
}

Report
WriteLockstat(const Json *profile)
{
	Document *document = NewDocument();
	List *lines = AppendNewText(NIL, TextOf(Member(profile, "machine"), "summary"));

	AddParagraph(document, BottleneckHeadline(profile));
	AddScaling(document, profile);
	AddEstimatePlot(document, profile);
	AddLockTable(document, profile);
	AddHolders(document, profile);
	AddCacheLines(document, profile);

	if (TextOf(profile, "load"))
		AddText(lines, "The load is %s.", TextOf(profile, "load"));
	lines = AppendNewText(lines, LoadRemark(TextOf(profile, "load")));
	AddLines(document, AppendNewText(lines, SettingsText(profile, false)), PG_INT32_MAX);
	if (LinesOf(profile, "repeat"))
		AddCommand(document, "To repeat:", LinesOf(profile, "repeat"));
	if (LinesOf(profile, "next"))
		AddCommand(document, NextPurpose(profile), LinesOf(profile, "next"));
	return FinishDocument(document);
}

/*-------------------------------------------------------------------------
 *
 * lockstat.c
 *	  The report of "spinstress lockstat": which lock is the first bottleneck.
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
#include "report/sections/lock_table.h"
#include "report/sections/lockstat.h"
#include "report/sections/machines.h"
#include "shared/texts.h"

#define LOCKS_IN_PLOT 5

/* Add the plot of the highest throughput that each ceiling allows, by the number of clients. */
static void
AddCeilingsPlot(Document *document, const Json *profile)
{
	double alone = NumberOf(Member(profile, "counting"), "alone_per_second");
	List *markers = NIL, *names = NIL, *points = NIL;

	foreach_ptr (Json, lock, ListLocks(profile, LOCKS_IN_PLOT))
		if (NumberOf(lock, "ceiling") > 0 && alone > 0)
		{
			markers = lappend_int(markers, list_length(markers) + 1);
			names = lappend(names, LockName(lock));
			AddText(points, "%d %g %g", llast_int(markers), NumberOf(lock, "ceiling") / alone,
					NumberOf(lock, "ceiling"));
		}
	if (points)
		AddMarkers(document, markers, names);
	AddFigure(document, "Throughput under each ceiling",
			  "In tps, if each client keeps the speed that it has alone.", "ceilings", points);
}

static const char *
NextPurpose(const Json *profile)
{
	char *purpose = TextOf(profile, "next_purpose");

	if (SameText(purpose, "microbenchmark"))
		return "To run the microbenchmark with this lock's pattern of use on a large machine:";
	if (SameText(purpose, "scale"))
		return "To spread the load over more rows, and see what limits it then:";
	return "To see whether a real server has this wait, and what to do about it, run there:";
}

Report
WriteLockstat(const Json *profile)
{
	Document *document = NewDocument();
	List *lines = AppendNewText(NIL, TextOf(Member(profile, "machine"), "summary"));

	AddParagraph(document, BottleneckHeadline(profile));
	AddScaling(document, profile);
	AddCeilingsPlot(document, profile);
	AddLockTable(document, profile);
	AddHolders(document, profile);

	if (TextOf(profile, "load"))
		AddText(lines, "The load is %s.", TextOf(profile, "load"));
	AddLines(document, AppendNewText(lines, SettingsText(profile, false)), PG_INT32_MAX);
	if (LinesOf(profile, "repeat"))
		AddCommand(document, "To repeat:", LinesOf(profile, "repeat"));
	if (LinesOf(profile, "next"))
		AddCommand(document, NextPurpose(profile), LinesOf(profile, "next"));
	return FinishDocument(document);
}

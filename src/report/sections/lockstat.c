/*-------------------------------------------------------------------------
 *
 * lockstat.c
 *	  The report of "spinstress lockstat": which lock is the first bottleneck.
 *
 * A lock profile is lockstat.json, or one of the builds in results.json, which has the same
 * keys "locks", "uncounted" and "counting".  The command adds the keys "repeat" and "next",
 * each with a command line.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "port/compat.h"
#include "report/model/record.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/figure.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/lockstat.h"
#include "report/sections/machines.h"
#include "shared/texts.h"

#define LOCKS_IN_TABLE 10
#define LOCKS_IN_PLOT 5
#define HOLDERS_NAMED 3
#define MAX_UNCOUNTED 6

/* A function is named if it has this share of a lock's busy time, or has the most. */
#define LEAST_HOLDER_SHARE 0.05

/* A number of clients is rounded up, unless it is at most this much over a whole number. */
#define CLIENTS_SLACK 0.05

/* List the first locks that have a name. */
static List *
ListLocks(const Json *profile, int most)
{
	List *locks = NIL;

	foreach_ptr (Json, lock, list_truncate(ItemsOf(profile, "locks"), most))
		if (TextOf(lock, "name"))
			locks = lappend(locks, lock);
	return locks;
}

static bool
IsSpinlock(const Json *lock)
{
	return SameText(TextOf(lock, "type"), "spinlock");
}

char *
LockName(const Json *lock)
{
	return psprintf("%s%s", TextOf(lock, "name"), IsSpinlock(lock) ? " (spinlock)" : "");
}

/* Write a number of acquisitions per transaction, without trailing zeroes. */
char *
PerTransactionText(double count)
{
	if (count > 0 && count < 0.001)
		return "<0.001";
	return count > 0 && count < 999.5 ? psprintf("%.3g", count) : NumberText(count);
}

/* Write a member as a number, or as a question mark if the record lacks it. */
static const char *
Figure(const Json *object, const char *key, char *(*text)(double) )
{
	const char *figure = text(NumberOf(object, key));

	return figure ? figure : "?";
}

static char *
ClientsText(double clients)
{
	return clients < 99.5 ? CountText(ceil(clients - CLIENTS_SLACK)) : NumberText(clients);
}

static char *
LockstatHeadline(const Json *profile)
{
	List *locks = ListLocks(profile, 1);
	const Json *lock = locks ? linitial(locks) : NULL;
	const char *function = TextOf(lock, "busiest_holder");

	if (!(NumberOf(lock, "ceiling") > 0))
		return "None of the locks that were counted is a bottleneck, since the clients share none of them.";
	return psprintf(
		"The first bottleneck is %s%s. Of the locks that were counted, it has the lowest ceiling: on any machine it allows at most %s tps, which about %s busy %s would reach.",
		psprintf(IsSpinlock(lock) ? "the spinlock in %s" : "%s", TextOf(lock, "name")),
		TextIf(function && !IsSpinlock(lock), ", mostly in %s", function),
		Figure(lock, "ceiling", NumberText), Figure(lock, "saturates_at", ClientsText),
		NumberOf(lock, "saturates_at") <= 1 + CLIENTS_SLACK ? "client" : "clients");
}

/* Say what a lock profile has not counted, and why. */
char *
UncountedText(const Json *profile)
{
	List *items = NIL;

	foreach_ptr (Json, item, ItemsOf(profile, "uncounted"))
		if (TextOf(item, "name") && TextOf(item, "reason"))
			AddText(items, "%s (%s)", TextOf(item, "name"), TextOf(item, "reason"));
	return items ? Enumerated(items, MAX_UNCOUNTED) : NULL;
}

/* Say what the columns of the table of locks mean. */
static void
ExplainLockColumns(Document *document, const Json *counting, bool without_ceiling)
{
	bool measured = NumberOf(counting, "move_measured") > 0;

	AddLine(document, "excl., shared: acquisitions per transaction, in each mode.");
	AddLine(
		document,
		"hold, longest: the mean exclusive hold, and the longest one that was timed. Spinlocks' holds are not timed.");
	AddLine(
		document,
		psprintf(
			"ceiling: an upper bound in tps, not a forecast. It allows %s to move the lock's cache line between CPUs, %s.",
			Figure(counting, "move_ns", NanosecondsText),
			measured ? "as the microbenchmark measured here" : "which could not be measured here"));
	if (without_ceiling)
		AddLine(
			document,
			"A lock has no ceiling if it is private (the clients do not share it) or batched (one acquisition serves many clients).");
	AddLine(document, "clients: how many busy clients would reach that ceiling.");
	AddLine(
		document,
		psprintf(
			"multi-socket: the ceiling across CPU sockets, in tps, assuming that a cache line takes %s to move between them.",
			Figure(counting, "socket_move_ns", NanosecondsText)));
}

/* Add the table of the first locks, and say what it rests on and what it lacks. */
void
AddLockTable(Document *document, const Json *profile)
{
	const Json *counting = Member(profile, "counting");
	List *table = list_make1(
		NewRow(list_concat(list_make4("", "excl.", "shared", "hold"),
						   list_make4("longest", "ceiling", "clients", "multi-socket"))));
	bool without_ceiling = false;

	foreach_ptr (Json, lock, ListLocks(profile, LOCKS_IN_TABLE))
	{
		char *ceiling = NumberText(NumberOf(lock, "ceiling"));
		char *instead = NumberOf(lock, "batched") > 0 ? "batched" : "private";

		without_ceiling |= ceiling == NULL;

		AddRow(
			table,
			list_concat(list_make4(LockName(lock), PerTransactionText(NumberOf(lock, "exclusive")),
								   PerTransactionText(NumberOf(lock, "shared")),
								   NanosecondsText(NumberOf(lock, "hold_ns"))),
						list_make4(NanosecondsText(NumberOf(lock, "longest_hold_ns")),
								   ceiling ? ceiling : instead,
								   ClientsText(NumberOf(lock, "saturates_at")),
								   NumberText(NumberOf(lock, "ceiling_across_sockets")))));
	}
	if (list_length(table) > 1)
	{
		AddTable(document, table);
		ExplainLockColumns(document, counting, without_ceiling);
	}

	if (UncountedText(profile))
		AddLine(document, psprintf("Not counted: %s.", UncountedText(profile)));
	AddLine(document,
			psprintf("The counts are from %s transactions by %s. One client alone runs at %s tps.",
					 Figure(counting, "passes", CountText),
					 Counted(fmax(NumberOf(counting, "workers"), 0), "client"),
					 Figure(counting, "alone_per_second", NumberText)));
	if (NumberOf(counting, "failed") > 0)
		AddLine(
			document,
			psprintf("At least %s of those transactions failed, and they count like the others.",
					 Figure(counting, "failed", CountText)));
}

/* Add the functions that take each LWLock of the table.  A spinlock is named after its function. */
static void
AddHolders(Document *document, const Json *profile)
{
	List *table = list_make1(NewRow(list_make2("", "share of the lock's busy time")));

	foreach_ptr (Json, lock, ListLocks(profile, LOCKS_IN_TABLE))
	{
		if (IsSpinlock(lock))
			continue;
		AddRow(table, list_make1(LockName(lock)));
		foreach_ptr (Json, holder, list_truncate(ItemsOf(lock, "holders"), HOLDERS_NAMED))
			if (NumberOf(holder, "share") >= LEAST_HOLDER_SHARE ||
				foreach_current_index(holder) == 0)
				AddRow(table, list_make2(TextOf(holder, "function"),
										 ShareText(NumberOf(holder, "share"))));
	}
	if (list_length(table) > 1)
		AddTable(document, table);
}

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

Report
WriteLockstat(const Json *profile)
{
	Document *document = NewDocument();
	List *lines = AppendNewText(NIL, TextOf(Member(profile, "machine"), "summary"));

	AddParagraph(document, LockstatHeadline(profile));
	AddCeilingsPlot(document, profile);
	AddLockTable(document, profile);
	AddHolders(document, profile);

	if (TextOf(profile, "load"))
		AddText(lines, "The load is %s.", TextOf(profile, "load"));
	AddLines(document, AppendNewText(lines, SettingsText(profile, false)), PG_INT32_MAX);
	if (LinesOf(profile, "repeat"))
		AddCommand(document, "To repeat:", LinesOf(profile, "repeat"));
	if (LinesOf(profile, "next"))
		AddCommand(
			document,
			"To run the microbenchmark with the first lock's pattern of use on a large machine:",
			LinesOf(profile, "next"));
	return FinishDocument(document);
}

/*-------------------------------------------------------------------------
 *
 * lock_table.c
 *	  The table of the locks in a lock profile, and the functions that take them.
 *
 * A lock profile is lockstat.json, or one of the builds in results.json, which has the same
 * keys "locks", "cache_lines", "uncounted" and "counting".
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "port/compat.h"
#include "report/model/strings.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/lock_table.h"
#include "shared/texts.h"

#define LOCKS_IN_TABLE 10
#define LOCKS_WITH_HOLDERS 5
#define HOLDERS_NAMED 3
#define MAX_UNCOUNTED 6

/* A function is named if it has this share of a lock's busy time, or has the most. */
#define LEAST_HOLDER_SHARE 0.05

typedef struct RankedItem
{
	Json *item;
	double tps; /* infinite if none is expected */
	int place;	/* in the profile */
} RankedItem;

static int
CompareRanks(const ListCell *a, const ListCell *b)
{
	const RankedItem *first = lfirst(a);
	const RankedItem *second = lfirst(b);

	if (first->tps != second->tps)
		return first->tps < second->tps ? -1 : 1;
	return first->place - second->place;
}

/*
 * List the items of "locks" or of "cache_lines" that are expected to limit the load first.  Others
 * keep the profile's order.
 */
List *
ListByEstimate(const Json *profile, const char *key, int most)
{
	List *ranking = NIL;
	List *items = NIL;

	foreach_ptr (Json, item, ItemsOf(profile, key))
	{
		RankedItem *ranked = palloc(sizeof(RankedItem));
		double tps = NumberOf(item, "tps");

		*ranked = (RankedItem){item, isnan(tps) ? INFINITY : tps, list_length(ranking)};
		if (TextOf(item, "name"))
			ranking = lappend(ranking, ranked);
	}
	list_sort(ranking, CompareRanks);
	foreach_ptr (RankedItem, ranked, list_truncate(ranking, most))
		items = lappend(items, ranked->item);
	return items;
}

bool
IsSpinlock(const Json *lock)
{
	return SameText(TextOf(lock, "type"), "spinlock");
}

/* Is this the lock on the rows of a known table? */
bool
IsRowLock(const Json *lock)
{
	return SameText(TextOf(lock, "type"), "Lock") &&
		   SameText(TextOf(lock, "name"), "transactionid") && TextOf(lock, "object") != NULL;
}

char *
LockName(const Json *lock)
{
	if (IsRowLock(lock))
		return psprintf("rows of %s", TextOf(lock, "object"));
	if (SameText(TextOf(lock, "type"), "Lock"))
		return psprintf("Lock:%s", TextOf(lock, "name"));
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
ExplainLockColumns(Document *document, bool without_ceiling)
{
	AddLine(document, "excl., shared: acquisitions per transaction, in each mode.");
	AddLine(document,
			"hold, longest: the mean exclusive hold, and the longest one that was timed.");
	AddLine(
		document,
		"expected: the tps at which the busiest lock of this name is expected to level off on a large machine.");
	AddLine(
		document,
		"ceiling: an upper bound, which leaves out nearly all the cost of handing that lock over.");
	if (without_ceiling)
		AddLine(
			document,
			"A lock has neither if the clients were not seen to share it, or if it is a heavyweight lock whose modes do not conflict. The readers of an LWLock do write its cache line.");
}

static List *
LockEntries(const Json *lock)
{
	List *counts = list_make3(LockName(lock), PerTransactionText(NumberOf(lock, "exclusive")),
							  PerTransactionText(NumberOf(lock, "shared")));

	return list_concat(counts, list_make4(NanosecondsText(NumberOf(lock, "hold_ns")),
										  NanosecondsText(NumberOf(lock, "longest_hold_ns")),
										  RoughText(NumberOf(lock, "tps")),
										  RoughText(NumberOf(lock, "ceiling"))));
}

/* Add the table of the first locks, and say what it rests on and what it lacks. */
void
AddLockTable(Document *document, const Json *profile)
{
	const Json *counting = Member(profile, "counting");
	List *table = list_make1(NewRow(list_concat(list_make4("", "excl.", "shared", "hold"),
												list_make3("longest", "expected", "ceiling"))));
	bool without_ceiling = false;

	foreach_ptr (Json, lock, ListByEstimate(profile, "locks", LOCKS_IN_TABLE))
	{
		without_ceiling |= isnan(NumberOf(lock, "ceiling"));
		AddRow(table, LockEntries(lock));
	}
	if (list_length(table) > 1)
	{
		AddTable(document, table);
		ExplainLockColumns(document, without_ceiling);
	}

	if (UncountedText(profile))
		AddLine(document, psprintf("Not counted: %s.", UncountedText(profile)));
	AddLine(document,
			psprintf("The counts are from %s transactions by %s. A busy client runs at %s tps.",
					 Figure(counting, "passes", CountText),
					 Counted(fmax(NumberOf(counting, "workers"), 0), "client"),
					 Figure(counting, "alone_per_second", RoughText)));
	if (NumberOf(counting, "failed") > 0)
		AddLine(
			document,
			psprintf("At least %s of those transactions failed, and they count like the others.",
					 Figure(counting, "failed", CountText)));
}

/* Add the functions that take each of the first locks, and what the busiest of that name guards. */
void
AddHolders(Document *document, const Json *profile)
{
	List *table = list_make1(NewRow(list_make2("", "share of the busy time")));

	foreach_ptr (Json, lock, ListByEstimate(profile, "locks", LOCKS_WITH_HOLDERS))
	{
		char *object = IsRowLock(lock) ? NULL : TextOf(lock, "object");

		AddRow(table, list_make1(psprintf("%s%s", LockName(lock),
										  TextIf(object, ", busiest on %s", object))));
		foreach_ptr (Json, holder, list_truncate(ItemsOf(lock, "holders"), HOLDERS_NAMED))
			if (NumberOf(holder, "share") >= LEAST_HOLDER_SHARE ||
				foreach_current_index(holder) == 0)
				AddRow(table, list_make2(TextOf(holder, "function"),
										 ShareText(NumberOf(holder, "share"))));
	}
	if (list_length(table) == 1)
		return;

	AddTable(document, table);
	AddLine(document,
			"busy time: the time for which all locks of this name keep other clients out.");
}

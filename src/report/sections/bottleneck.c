/*-------------------------------------------------------------------------
 *
 * bottleneck.c
 *	  The headline of "spinstress lockstat", and the runs that it was checked against.
 *
 * These are the keys "bottleneck" and "scaling" of lockstat.json.  The command's
 * Lockstat/Bottleneck.pm has drawn the conclusion.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "port/compat.h"
#include "report/model/strings.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/bottleneck.h"
#include "report/sections/lock_table.h"
#include "shared/texts.h"

#define MAX_RUNS 10
#define MAX_UNCOUNTED 6
#define MAX_RIVALS 10

/* The command names no bottleneck that allows this many clients. */
#define MOST_CLIENTS 500

/* A throughput has nearly been reached by this share of it. */
#define NEARLY 0.8

/* The estimate cannot rank two limits whose throughputs differ by less than this factor. */
#define TOO_CLOSE 1.25

/* A wait that is not the bottleneck needs explaining if this share of the clients were in it. */
#define MANY_WAITING 0.2

/* A wait event is shown if this many processes were in it on average. */
#define LEAST_WAITING 0.05

/* Return how many equal locks would have the share of the busiest one, or NaN. */
static double
LocksSharingLoad(const Json *bottleneck)
{
	return rint(1 / NumberOf(bottleneck, "busiest_share"));
}

static bool
IsLine(const Json *bottleneck)
{
	return SameText(TextOf(bottleneck, "type"), "line");
}

/* Say which rows the clients wait for. */
static char *
RowsText(const Json *bottleneck)
{
	double rows = LocksSharingLoad(bottleneck);
	char *table = TextOf(bottleneck, "object");

	if (!isfinite(rows))
		return psprintf("the locks on rows of %s", table);
	if (rows <= 1)
		return psprintf("the lock on one row of %s%s", table,
						NumberOf(bottleneck, "moving") > 0 ? " after another" : "");
	return psprintf("the locks on rows of %s, where about %s rows share the load", table,
					GroupedText(rows));
}

/* Name the bottleneck, with its object and its function. */
static char *
SubjectText(const Json *bottleneck)
{
	char *type = TextOf(bottleneck, "type");
	char *name = TextOf(bottleneck, "name");
	char *object = TextOf(bottleneck, "object");
	char *function = TextOf(bottleneck, "function");
	char *details = psprintf("%s%s", TextIf(object, " on %s", object),
							 TextIf(function, ", mostly in %s", function));

	if (IsRowLock(bottleneck))
		return RowsText(bottleneck);
	if (IsLine(bottleneck))
		return psprintf("a cache line: %s%s", name,
						TextIf(function, ", written mostly by %s", function));
	if (IsSpinlock(bottleneck))
		return psprintf("the spinlock in %s", name);
	if (SameText(type, "LWLock"))
		return psprintf("%s%s", name, details);
	if (SameText(type, "Lock") && SameText(name, "transactionid"))
		return "the wait for other transactions to end (Lock:transactionid), as for a duplicate key";
	if (SameText(name, "advisory") && object && LocksSharingLoad(bottleneck) > 1 &&
		isfinite(LocksSharingLoad(bottleneck)))
		return psprintf(
			"the advisory locks (Lock:advisory), where about %s keys share the load, such as %s",
			GroupedText(LocksSharingLoad(bottleneck)), object);
	if (SameText(type, "Lock"))
		return psprintf("the heavyweight lock Lock:%s%s", name, details);
	if (SameText(type, "process"))
		return "the postmaster, which starts the backends one at a time";
	if (SameText(type, "unknown"))
		return "a sleep that has no wait event";
	return psprintf("the wait event %s:%s", type, name);
}

/* Write a figure of the bottleneck, or a question mark if the record lacks it. */
static const char *
Figure(const Json *bottleneck, const char *key)
{
	const char *text = GroupedText(NumberOf(bottleneck, key));

	return text ? text : "?";
}

static char *
LimitText(const Json *bottleneck)
{
	const char *tps = Figure(bottleneck, "tps");
	const char *low = Figure(bottleneck, "tps_low");
	const char *high = Figure(bottleneck, "tps_high");
	char *clients = NumberOf(bottleneck, "clients") == 1 ?
						"1 busy client" :
						psprintf("about %s busy clients", Figure(bottleneck, "clients"));

	if (NumberOf(bottleneck, "measured") > 0)
		return psprintf(
			"The load stops scaling here at about %s tps, with %s, while CPUs stand idle.", tps,
			clients);
	return psprintf(
		"This is an estimate for a large machine with CPUs as fast as these: expect the load to level off there at about %s tps (range %s to %s), with %s.",
		tps, low, high, clients);
}

/* Could a lock be in a cache line, so that the two are one and the same limit? */
static bool
MayBeInLine(const Json *lock, const Json *line)
{
	if (IsSpinlock(lock))
		return NumberOf(line, "has_spinlock") > 0;
	return SameText(TextOf(lock, "name"), TextOf(line, "lwlock"));
}

/* Is this item of "locks" or of "cache_lines" something else than the bottleneck? */
static bool
IsRival(const Json *item, bool is_line, const Json *bottleneck)
{
	if (is_line == IsLine(bottleneck))
		return !SameText(LockName(item), LockName(bottleneck));
	return is_line && !MayBeInLine(bottleneck, item);
}

/* Return the first rival in one of those lists, if it is expected just behind the bottleneck. */
static const Json *
CloseRival(const Json *profile, bool among_lines, const Json *bottleneck)
{
	foreach_ptr (Json, item,
				 ListByEstimate(profile, among_lines ? "cache_lines" : "locks", MAX_RIVALS))
		if (IsRival(item, among_lines, bottleneck) &&
			NumberOf(item, "tps") < TOO_CLOSE * NumberOf(bottleneck, "tps"))
			return item;
	return NULL;
}

/* Name such a rival, in a sentence that follows another. */
static const char *
RunnerUpCaution(const Json *profile, const Json *bottleneck)
{
	const Json *lock = CloseRival(profile, false, bottleneck);
	const Json *line = CloseRival(profile, true, bottleneck);

	if (NumberOf(bottleneck, "measured") > 0)
		return "";
	if (lock)
		return psprintf(" About the same limit is expected from %s.", LockName(lock));
	return TextIf(line, " About the same limit is expected from a cache line: %s.",
				  TextOf(line, "name"));
}

/* Say what was not counted, in a sentence that follows another.  The table's notes say why. */
static const char *
UncountedCaution(const Json *profile)
{
	List *names = NIL;

	foreach_ptr (Json, item, list_truncate(ItemsOf(profile, "uncounted"), MAX_UNCOUNTED))
		names = AppendNewText(names, TextOf(item, "name"));
	return TextIf(names, " What was not counted could set a lower limit: %s.",
				  Enumerated(names, MAX_UNCOUNTED));
}

/* Has some run here come so near to the bottleneck that nothing else can be much lower? */
static bool
IsNearlyReached(const Json *bottleneck, const Json *scaling)
{
	foreach_ptr (Json, run, ItemsOf(scaling, "runs"))
		if (NumberOf(run, "tps") >= NEARLY * NumberOf(bottleneck, "tps"))
			return true;
	return false;
}

char *
BottleneckHeadline(const Json *profile)
{
	const Json *bottleneck = Member(profile, "bottleneck");
	const Json *scaling = Member(profile, "scaling");

	if (NumberOf(scaling, "checked") == 0 && TextOf(scaling, "cut_short"))
		return psprintf(
			"No bottleneck can be named, because the counts could not be checked against a run with many clients: %s.",
			TextOf(scaling, "cut_short"));
	if (TextOf(bottleneck, "type") == NULL || TextOf(bottleneck, "name") == NULL)
		return psprintf(
			"No lock or cache line that was counted is expected to limit this load with under %d busy clients.%s",
			MOST_CLIENTS, UncountedCaution(profile));

	return psprintf("The first bottleneck is %s. %s%s%s", SubjectText(bottleneck),
					LimitText(bottleneck), RunnerUpCaution(profile, bottleneck),
					IsNearlyReached(bottleneck, scaling) ? "" : UncountedCaution(profile));
}

/* Return the wait that most processes of a run were in, which is listed first; NULL if there is
 * none. */
static const Json *
MainWait(const Json *run)
{
	foreach_ptr (Json, wait, ItemsOf(run, "waits"))
		if (TextOf(wait, "type") && TextOf(wait, "event") && !SameText(TextOf(wait, "type"), "CPU"))
			return NumberOf(wait, "processes") >= LEAST_WAITING ? wait : NULL;
	return NULL;
}

static List *
RunEntries(const Json *run)
{
	const Json *wait = MainWait(run);

	return list_make5(Counted(fmax(NumberOf(run, "clients"), 0), "client"),
					  RoughText(NumberOf(run, "tps")),
					  psprintf("%.1f", fmax(NumberOf(run, "idle_cpus"), 0)),
					  wait ? psprintf("%s:%s", TextOf(wait, "type"), TextOf(wait, "event")) : NULL,
					  wait ? RoughText(NumberOf(wait, "processes")) : NULL);
}

/* Say why the main wait of the run with the most clients, if it is a large one, is no measured
 * limit. */
static void
ExplainMainWait(Document *document, const Json *profile, const Json *run)
{
	const Json *bottleneck = Member(profile, "bottleneck");
	const Json *wait = MainWait(run);
	char *event;

	if (wait == NULL || NumberOf(bottleneck, "measured") > 0 ||
		NumberOf(Member(profile, "scaling"), "checked") == 0 ||
		NumberOf(wait, "processes") < MANY_WAITING * NumberOf(run, "clients"))
		return;

	/* The queue for a row shows as the wait event "tuple", except for its first process. */
	event = TextOf(wait, "event");
	if (SameText(TextOf(bottleneck, "name"), SameText(event, "tuple") ? "transactionid" : event))
		return;

	if (SameText(event, "WALWrite"))
		AddLine(
			document,
			"Many clients wait for WALWrite. But one flush serves all the commits that wait for it, so that limits the load only once the disk cannot keep up with the bytes.");
	else if (SameText(TextOf(wait, "type"), "Lock") || SameText(TextOf(wait, "type"), "LWLock"))
		AddLine(
			document,
			psprintf(
				"Many clients wait for %s:%s. That proves no limit, since the load was not seen to stop scaling while CPUs stood idle.",
				TextOf(wait, "type"), event));
}

/* Add the table of what the load has done here, with each number of clients. */
void
AddScaling(Document *document, const Json *profile)
{
	const Json *scaling = Member(profile, "scaling");
	List *runs = list_truncate(ItemsOf(scaling, "runs"), MAX_RUNS);
	List *table =
		list_make1(NewRow(list_make5("measured here", "tps", "idle CPUs", "main wait", "waiting")));

	if (runs == NIL)
		return;

	foreach_ptr (Json, run, runs)
		AddRow(table, RunEntries(run));
	AddTable(document, table);
	AddLine(document, "waiting: the mean number of processes in that wait event.");
	AddLine(document, "A busy client is one that waits for no CPU and for no other client.");
	ExplainMainWait(document, profile, llast(runs));
	if (NumberOf(scaling, "checked") > 0 && TextOf(scaling, "cut_short"))
		AddLine(document,
				psprintf("No more clients were tried: %s.", TextOf(scaling, "cut_short")));
}

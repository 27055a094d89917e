/*-------------------------------------------------------------------------
 *
 * waits.c
 *	  How much pgbench's clients waited for locks, and so whether a change to those can matter.
 *
 * A swapped server has counted its waits for spinlocks.  Builds have had their wait events
 * sampled, and perhaps their spinning traced.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/report.h"

/*
 * Both are for each CPU that the clients can use.  A strategy can save several times what the
 * waits take, or a microsecond or so for each, but that is then still well under the margin.
 */
#define NEGLIGIBLE_SHARE 0.001
#define NEGLIGIBLE_RATE 1000

/* For builds: of the clients' time for wait events, and of the server's CPU time for spinning. */
#define NEGLIGIBLE_EVENTS 0.01

/* Is an item of spinlock_waits too little to matter, if need be even with its margin? */
static bool
IsNegligible(const Json *waits, bool surely)
{
	double workers = NumberOf(waits, "workers");
	double cpus = Min(workers, NumberOf(waits, "cpus"));
	double share = NumberOf(waits, "share") + (surely ? fmax(NumberOf(waits, "margin"), 0) : 0);

	return share * workers < NEGLIGIBLE_SHARE * cpus &&
		   NumberOf(waits, "per_second") < NEGLIGIBLE_RATE * cpus;
}

/* Does that hold for a source at every number of clients? */
static bool
AllAreNegligible(const Json *source, bool surely)
{
	foreach_ptr (Json, waits, ItemsOf(source, "spinlock_waits"))
		if (!IsNegligible(waits, surely))
			return false;
	return ItemsOf(source, "spinlock_waits") != NIL;
}

bool
HardlyWaits(const Findings *findings)
{
	foreach_ptr (Json, source, findings->sources)
		if (!AllAreNegligible(source, true))
			return false;
	return true;
}

/* Put an item of spinlock_waits into a sentence.  Results of version 1.2 have no margin. */
char *
SpinlockWaitsText(const Json *waits)
{
	List *sites = ItemsOf(waits, "sites");
	char *site = sites ? TextOf(linitial(sites), "function") : NULL;
	double per_second = round(NumberOf(waits, "per_second"));
	char *rate = per_second < 1000 ? CountText(per_second) : NumberText(per_second);
	double share = NumberOf(waits, "share");
	double margin = NumberOf(waits, "margin");
	char *ending =
		TextIf(site, ", %s in %s",
			   2 * NumberOf(linitial(sites), "share") > share ? "mostly" : "partly", site);

	if (rate == NULL || ShareText(share) == NULL || !(NumberOf(waits, "workers") > 0))
		return "The waits for a spinlock are not known.";
	if (IsNegligible(waits, false))
		ending = psprintf(", which %s too little for a strategy to matter",
						  IsNegligible(waits, true) ? "is" : "may be");
	return psprintf("%s waited for a spinlock %s times a second, for %s of the time%s%s.",
					Counted(NumberOf(waits, "workers"), "client"), rate, ShareText(share),
					TextIf(margin >= 0, " (%s to %s)", ShareText(fmax(share - margin, 0)),
						   ShareText(fmin(share + margin, 1))),
					ending);
}

/* Say so if no build has waited for locks.  Spinning shows no wait event, so only a trace rules it
 * out. */
static char *
NoContentionText(const Findings *findings)
{
	bool traced = true;

	foreach_ptr (Json, side, ListSides(findings))
	{
		double samples = 0;

		foreach_ptr (Json, count, ItemsOf(side, "wait_events"))
		{
			samples += NumberOf(count, "samples");
			if (NumberOf(count, "lock_share") >= NEGLIGIBLE_EVENTS)
				return NULL;
		}
		if (!(samples * NEGLIGIBLE_EVENTS >= 1) ||
			NumberOf(side, "spin_share") >= NEGLIGIBLE_EVENTS)
			return NULL;
		traced &= !isnan(NumberOf(side, "spin_share"));
	}
	if (ListSides(findings) == NIL)
		return NULL;
	return psprintf(
		"This load hardly waits for %s, so it cannot show a patch that shortens such waits.%s",
		traced ? "a lock" : "an LWLock or a heavyweight lock",
		traced ? "" : " Spinning was not traced.");
}

List *
ListWaitCautions(const Findings *findings)
{
	List *cautions = NoContentionText(findings) ? list_make1(NoContentionText(findings)) : NIL;

	foreach_ptr (Json, source, findings->sources)
		if (AllAreNegligible(source, false))
			AddText(cautions, "%s%s",
					TextIf(TextOf(source, "name"), "%s: ", TextOf(source, "name")),
					SpinlockWaitsText(llast(ItemsOf(source, "spinlock_waits"))));
	return cautions;
}

/* Return a heading for the waits of so many clients, behind their owner's name if there is one. */
static List *
ClientsHeading(const char *name, const Json *count)
{
	return list_make1(psprintf("%s%s", TextIf(name, "%s, ", name),
							   Counted(fmax(NumberOf(count, "workers"), 0), "client")));
}

static void
AddSpinlockWaits(Document *document, const Findings *findings)
{
	List *table = list_make1(NewRow(list_make4("", "share of time", "margin", "waits/s")));

	foreach_ptr (Json, source, findings->sources)
		foreach_ptr (Json, waits, ItemsOf(source, "spinlock_waits"))
		{
			AddRow(table, ClientsHeading(TextOf(source, "name"), waits));
			AddRow(table, list_make4("all", ShareText(NumberOf(waits, "share")),
									 ShareText(NumberOf(waits, "margin")),
									 NumberText(NumberOf(waits, "per_second"))));
			foreach_ptr (Json, site, ItemsOf(waits, "sites"))
				AddRow(table, list_make4(TextOf(site, "function"),
										 ShareText(NumberOf(site, "share")), "", ""));
		}
	if (list_length(table) == 1)
		return;
	BeginSection(document, "Waits for a spinlock");
	AddParagraph(
		document,
		"These are the baseline's. The strategies took turns in place of s_lock(), in a server that was restarted for each round. Buffer headers and LWLocks spin outside s_lock(), and were left alone.");
	AddTable(document, table);
}

static void
AddWaitEvents(Document *document, const Findings *findings)
{
	List *table = list_make1(NewRow(list_make3("", "share", "samples")));
	char *untraced = NULL;

	foreach_ptr (Json, side, ListSides(findings))
	{
		char *site = TextOf(side, "spin_site");

		foreach_ptr (Json, count, ItemsOf(side, "wait_events"))
		{
			AddRow(table, ClientsHeading(TextOf(side, "label"), count));
			AddRow(table,
				   list_make3("all waits for locks", ShareText(NumberOf(count, "lock_share")),
							  CountText(NumberOf(count, "samples"))));
			foreach_ptr (Json, event, ItemsOf(count, "events"))
				if (TextOf(event, "type") && TextOf(event, "event"))
					AddRow(table, list_make3(psprintf("%s:%s", TextOf(event, "type"),
													  TextOf(event, "event")),
											 ShareText(NumberOf(event, "share")), ""));
		}
		if (NumberOf(side, "spin_share") >= 0)
			AddRow(table, list_make3(psprintf("spinning%s", TextIf(site, ", most in %s", site)),
									 ShareText(NumberOf(side, "spin_share")), ""));
		untraced = untraced ? untraced : TextOf(side, "untraced");
	}
	if (list_length(table) == 1)
		return;
	BeginSection(document, "Wait events");
	AddParagraph(
		document,
		psprintf(
			"Each is a share of the clients' time, sampled before each run. ClientRead is left out. %s.",
			untraced ? psprintf("Whether pgbench spins was not traced: %s", untraced) :
					   "Spinning is a share of the server's CPU time"));
	AddTable(document, table);
}

void
AddWaits(Document *document, const Findings *findings)
{
	AddSpinlockWaits(document, findings);
	AddWaitEvents(document, findings);
}

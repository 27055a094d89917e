/*-------------------------------------------------------------------------
 *
 * waits.c
 *	  How much pgbench's clients waited for locks, and so whether a change to those can matter.
 *
 * A swapped server has counted its waits for spinlocks and LWLocks.  Builds have had their wait
 *events sampled, and perhaps their spinning traced.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "options/waiting.h"
#include "report/report.h"
#include "shared/texts.h"

/*
 * Both are for each CPU that the clients can use.  A strategy can save several times what the
 * waits take, or a microsecond or so for each, but that is then still well under the margin.
 */
#define NEGLIGIBLE_SHARE 0.001
#define NEGLIGIBLE_RATE 1000

/* For builds: of the clients' time for wait events, and of the server's CPU time for spinning. */
#define NEGLIGIBLE_EVENTS 0.01

/* A kind of lock, and the key under which a source has the baseline's waits for it. */
typedef struct WaitKind
{
	const char *key;
	const char *noun;
	const char *preposition; /* before a site */
	const char *site;		 /* the key of its name */
} WaitKind;

static const WaitKind Spinlocks = {"spinlock_waits", "a spinlock", "in", "function"};
static const WaitKind LWLocks = {"lwlock_waits", "an LWLock", "for", "name"};

/* Is an item of such waits too little to matter, if need be even with its margin? */
bool
WaitsAreNegligible(const Json *waits, bool surely)
{
	double workers = NumberOf(waits, "workers");
	double cpus = Min(workers, NumberOf(waits, "cpus"));
	double share = NumberOf(waits, "share") + (surely ? fmax(NumberOf(waits, "margin"), 0) : 0);

	return share * workers < NEGLIGIBLE_SHARE * cpus &&
		   NumberOf(waits, "per_second") < NEGLIGIBLE_RATE * cpus;
}

/* Does that hold for a source at every number of clients? */
static bool
AllAreNegligible(const Json *source, const WaitKind *kind, bool surely)
{
	foreach_ptr (Json, waits, ItemsOf(source, kind->key))
		if (!WaitsAreNegligible(waits, surely))
			return false;
	return ItemsOf(source, kind->key) != NIL;
}

/* List the kinds of lock whose waiting has been changed in a server. */
static List *
ListChangedKinds(const Findings *findings)
{
	List *kinds = NIL;

	foreach_ptr (CaseResult, result, PgbenchResults(findings->results))
		if (result->base != result)
			kinds = list_append_unique_ptr(
				kinds,
				unconstify(WaitKind *,
						   WaitsForLWLock(result->summary.first.strategy) ? &LWLocks : &Spinlocks));
	return kinds ? kinds : list_make1(unconstify(WaitKind *, &Spinlocks));
}

/* If the load hardly waits for any of those, name them; otherwise NULL. */
const char *
HardlyWaitsFor(const Findings *findings)
{
	List *nouns = NIL;

	foreach_ptr (const WaitKind, kind, ListChangedKinds(findings))
	{
		foreach_ptr (Json, source, findings->sources)
			if (!AllAreNegligible(source, kind, true))
				return NULL;
		nouns = AppendNewText(nouns, kind->noun);
	}
	return Joined(nouns, " or ");
}

/* Name a kind of lock that the load does wait for; NULL if none is known. */
const char *
MuchWaitedFor(const Findings *findings)
{
	const WaitKind *const kinds[] = {&LWLocks, &Spinlocks};

	for (size_t i = 0; i < lengthof(kinds); i++)
		foreach_ptr (Json, source, findings->sources)
			if (ItemsOf(source, kinds[i]->key) && !AllAreNegligible(source, kinds[i], false))
				return kinds[i]->noun;
	return NULL;
}

/* Put an item of waits into a sentence.  Results of version 1.2 have no margin. */
char *
WaitsText(const Json *waits, bool for_lwlocks)
{
	const WaitKind *kind = for_lwlocks ? &LWLocks : &Spinlocks;
	List *sites = ItemsOf(waits, "sites");
	char *site = sites ? TextOf(linitial(sites), kind->site) : NULL;
	double per_second = round(NumberOf(waits, "per_second"));
	char *rate = per_second < 1000 ? CountText(per_second) : NumberText(per_second);
	double share = NumberOf(waits, "share");
	double margin = NumberOf(waits, "margin");
	char *ending = TextIf(site, ", %s %s %s",
						  2 * NumberOf(linitial(sites), "share") > share ? "mostly" : "partly",
						  kind->preposition, site);

	if (rate == NULL || ShareText(share) == NULL || !(NumberOf(waits, "workers") > 0))
		return psprintf("The waits for %s are not known.", kind->noun);
	if (WaitsAreNegligible(waits, false))
		ending = psprintf(", which %s too little for a strategy to matter",
						  WaitsAreNegligible(waits, true) ? "is" : "may be");
	return psprintf("%s waited for %s %s times a second, for %s of the time%s%s.",
					Counted(NumberOf(waits, "workers"), "client"), kind->noun, rate,
					ShareText(share),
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

	foreach_ptr (Json, build, ListBuilds(findings))
	{
		double samples = 0;

		foreach_ptr (Json, count, ItemsOf(build, "wait_events"))
		{
			samples += NumberOf(count, "samples");
			if (NumberOf(count, "lock_share") >= NEGLIGIBLE_EVENTS)
				return NULL;
		}
		if (!(samples * NEGLIGIBLE_EVENTS >= 1) ||
			NumberOf(build, "spin_share") >= NEGLIGIBLE_EVENTS)
			return NULL;
		traced &= !isnan(NumberOf(build, "spin_share"));
	}
	if (ListBuilds(findings) == NIL)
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

	foreach_ptr (const WaitKind, kind, ListChangedKinds(findings))
		foreach_ptr (Json, source, findings->sources)
			if (AllAreNegligible(source, kind, false))
				AddText(cautions, "%s%s",
						TextIf(TextOf(source, "name"), "%s: ", TextOf(source, "name")),
						WaitsText(llast(ItemsOf(source, kind->key)), kind == &LWLocks));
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
AddSwappedWaits(Document *document, const Findings *findings, const WaitKind *kind)
{
	List *table = list_make1(NewRow(list_make4("", "share of time", "+/-", "waits/s")));
	bool misses_loops = false;

	foreach_ptr (Json, source, findings->sources)
		foreach_ptr (Json, waits, ItemsOf(source, kind->key))
		{
			misses_loops |= kind == &Spinlocks && !(NumberOf(waits, "covers_loops") > 0);
			AddRow(table, ClientsHeading(TextOf(source, "name"), waits));
			AddRow(table, list_make4("all", ShareText(NumberOf(waits, "share")),
									 ShareText(NumberOf(waits, "margin")),
									 NumberText(NumberOf(waits, "per_second"))));
			foreach_ptr (Json, site, ItemsOf(waits, "sites"))
				AddRow(table, list_make4(TextOf(site, kind->site),
										 ShareText(NumberOf(site, "share")), "", ""));
		}
	if (list_length(table) == 1)
		return;
	BeginSection(document, psprintf("Waits for %s", kind->noun));
	AddParagraph(
		document,
		psprintf(
			"These are the baseline's waits, as a share of the clients' time, with its margin of error.%s",
			TextIf(
				misses_loops,
				" In this server, the loops of buffer headers and of LWLocks' wait lists were not seen, and may have kept the server's own strategy.")));
	AddTable(document, table);
}

static void
AddWaitEvents(Document *document, const Findings *findings)
{
	List *table = list_make1(NewRow(list_make3("", "share", "samples")));
	char *untraced = NULL;

	foreach_ptr (Json, build, ListBuilds(findings))
	{
		char *site = TextOf(build, "spin_site");

		foreach_ptr (Json, count, ItemsOf(build, "wait_events"))
		{
			AddRow(table, ClientsHeading(TextOf(build, "label"), count));
			AddRow(table,
				   list_make3("all waits for locks", ShareText(NumberOf(count, "lock_share")),
							  CountText(NumberOf(count, "samples"))));
			foreach_ptr (Json, event, ItemsOf(count, "events"))
				if (TextOf(event, "type") && TextOf(event, "event"))
					AddRow(table, list_make3(psprintf("%s:%s", TextOf(event, "type"),
													  TextOf(event, "event")),
											 ShareText(NumberOf(event, "share")), ""));
		}
		if (NumberOf(build, "spin_share") >= 0)
			AddRow(table, list_make3(psprintf("spinning%s", TextIf(site, ", mostly in %s", site)),
									 ShareText(NumberOf(build, "spin_share")), ""));
		untraced = untraced ? untraced : TextOf(build, "untraced");
	}
	if (list_length(table) == 1)
		return;
	BeginSection(document, "Wait events");
	AddParagraph(
		document,
		psprintf(
			"Each is a share of the clients' time, sampled before each run. ClientRead is left out. %s.",
			untraced ? psprintf("Spinning was not traced: %s", untraced) :
					   "Spinning is a share of the server's CPU time"));
	AddTable(document, table);
}

void
AddWaits(Document *document, const Findings *findings)
{
	AddSwappedWaits(document, findings, &Spinlocks);
	AddSwappedWaits(document, findings, &LWLocks);
	AddWaitEvents(document, findings);
}

/*-------------------------------------------------------------------------
 *
 * waits.c
 *	  What a report says of how much pgbench's clients waited for locks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/builds.h"
#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/model/strings.h"
#include "report/model/waits.h"
#include "report/render/document.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/waits.h"
#include "shared/texts.h"

static const struct
{
	const char *noun;
	const char *preposition; /* before the place of the waits */
	const char *site_key;	 /* the record's key for the name of that place */
} LockWords[] = {
	[LOCK_KIND_SPINLOCK] = {"a spinlock", "in", "function"},
	[LOCK_KIND_LWLOCK] = {"an LWLock", "for", "name"},
};

const char *
LockKindText(LockKind kind)
{
	return LockWords[kind].noun;
}

/* Name the kinds of lock that the candidates wait for differently. */
char *
ChangedKindsText(const Findings *findings)
{
	List *nouns = NIL;

	foreach_int (kind, ListChangedKinds(findings))
		nouns = AppendNewText(nouns, LockKindText(kind));
	return Joined(nouns, " or ");
}

/* End a sentence on some waits: either they are too little to matter, or they have a main place. */
static const char *
WaitsEnding(const Json *waits, LockKind kind)
{
	List *sites = ItemsOf(waits, "sites");
	const Json *site = sites ? linitial(sites) : NULL;
	char *name = TextOf(site, LockWords[kind].site_key);
	bool mostly = 2 * NumberOf(site, "share") > NumberOf(waits, "share");

	if (WaitsAreNegligible(waits, true))
		return ", which is too little for a strategy to matter";
	if (WaitsAreNegligible(waits, false))
		return ", which may be too little for a strategy to matter";
	return TextIf(name, ", %s %s %s", mostly ? "mostly" : "partly", LockWords[kind].preposition,
				  name);
}

/* Put one item of waits into a sentence. */
char *
WaitsText(const Json *waits, LockKind kind)
{
	double clients = NumberOf(waits, "workers");
	double per_second = round(NumberOf(waits, "per_second"));
	char *rate = per_second < 1000 ? CountText(per_second) : NumberText(per_second);
	double share = NumberOf(waits, "share");
	double margin = NumberOf(waits, "margin");
	const char *interval = "";

	if (rate == NULL || ShareText(share) == NULL || !(clients > 0))
		return psprintf("The waits for %s are not known.", LockKindText(kind));

	/* Results of version 1.2 have no margin. */
	if (margin >= 0)
		interval = psprintf(" (%s to %s)", ShareText(fmax(share - margin, 0)),
							ShareText(fmin(share + margin, 1)));
	return psprintf("%s waited for %s %s times a second, for %s of the time%s%s.",
					Counted(clients, "client"), LockKindText(kind), rate, ShareText(share),
					interval, WaitsEnding(waits, kind));
}

/* List the cautions that the load waits too little to show anything. */
List *
ListWaitCautions(const Findings *findings)
{
	BuildContention contention = ContentionOfBuilds(findings);
	bool traced = contention == CONTENTION_NONE;
	List *cautions = NIL;

	if (contention != CONTENTION_POSSIBLE)
		AddText(
			cautions,
			"This load hardly waits for %s, so it cannot show a patch that shortens such waits.%s",
			traced ? "a lock" : "an LWLock or a heavyweight lock",
			traced ? "" : " Spinning was not traced.");

	foreach_int (kind, ListChangedKinds(findings))
		foreach_ptr (Json, source, findings->sources)
		{
			char *name = TextOf(source, "name");

			if (AllWaitsAreNegligible(source, kind, false))
				AddText(cautions, "%s%s", TextIf(name, "%s: ", name),
						WaitsText(llast(ListWaits(source, kind)), kind));
		}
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
AddSwappedWaits(Document *document, const Findings *findings, LockKind kind)
{
	List *table = list_make1(NewRow(list_make4("", "share of time", "+/-", "waits/s")));
	bool misses_loops = false;

	foreach_ptr (Json, source, findings->sources)
		foreach_ptr (Json, waits, ListWaits(source, kind))
		{
			misses_loops |= kind == LOCK_KIND_SPINLOCK && !(NumberOf(waits, "covers_loops") > 0);
			AddRow(table, ClientsHeading(TextOf(source, "name"), waits));
			AddRow(table, list_make4("all", ShareText(NumberOf(waits, "share")),
									 ShareText(NumberOf(waits, "margin")),
									 NumberText(NumberOf(waits, "per_second"))));
			foreach_ptr (Json, site, ItemsOf(waits, "sites"))
				AddRow(table, list_make4(TextOf(site, LockWords[kind].site_key),
										 ShareText(NumberOf(site, "share")), "", ""));
		}
	if (list_length(table) == 1)
		return;
	BeginSection(document, psprintf("Waits for %s", LockKindText(kind)));
	AddParagraph(
		document,
		"These are the baseline's waits, as a share of the clients' time, with its margin of error.");
	if (misses_loops)
		AddLine(
			document,
			"In this server, the loops of buffer headers and of LWLocks' wait lists were not seen, and may have kept the server's own strategy.");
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
		if (untraced == NULL)
			untraced = TextOf(build, "untraced");
	}
	if (list_length(table) == 1)
		return;
	BeginSection(document, "Wait events");
	AddParagraph(
		document,
		psprintf(
			"Each is a share of the clients' time, sampled outside the measured runs. ClientRead is left out. %s.",
			untraced ? psprintf("Spinning was not traced: %s", untraced) :
					   "Spinning is a share of the server's CPU time"));
	AddTable(document, table);
}

void
AddWaits(Document *document, const Findings *findings)
{
	AddSwappedWaits(document, findings, LOCK_KIND_SPINLOCK);
	AddSwappedWaits(document, findings, LOCK_KIND_LWLOCK);
	AddWaitEvents(document, findings);
}

/*-------------------------------------------------------------------------
 *
 * machines.c
 *	  What a report says of its machines, and of the settings of their servers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "facts/machine.h"
#include "report/report.h"
#include "shared/texts.h"

#define MAX_FACTS 100
#define FACT_NAME_WIDTH 24
#define DESCRIPTION_WIDTH 400

/* List a machine's facts from the record: in the order of our own, and then any that we lack. */
static List *
ReadFacts(const Json *given, const List *ours)
{
	List *names = NIL;
	List *facts = NIL;

	foreach_ptr (Fact, fact, given ? ours : NIL)
		names = AppendNewText(names, fact->name);
	foreach_ptr (char, name, KeysOf(given, MAX_FACTS))
		names = AppendNewText(names, name);
	foreach_ptr (char, name, names)
		facts = AddFact(facts, name, TextOf(given, name));
	return facts;
}

/* Give each machine the name and the facts that the record has, or our own facts if it is this one.
 */
void
DescribeMachines(Findings *findings)
{
	const Json *given = Member(findings->record, "machines");
	List *ours = ListAllFacts();
	const char *here = given ? NULL : FactOr(ours, "summary", NULL);

	foreach_ptr (Machine, machine, findings->machines)
	{
		const char *text =
			*machine->key ? machine->key : "The machine is not recorded in these rows.";
		char *name = list_length(findings->machines) > 1 ?
						 TextOf(Member(findings->record, "machine_names"), machine->key) :
						 NULL;
		char *prefix = TextIf(name, "%s: ", name);

		/* Joining records has put each one's name in front of its machine. */
		machine->name = name;
		machine->description =
			Cleaned(strstr(text, prefix) == text ? text + strlen(prefix) : text, DESCRIPTION_WIDTH);
		machine->facts =
			SameText(machine->key, here) ? ours : ReadFacts(Member(given, machine->key), ours);
		machine->cpus = (int) fmin(
			fmax(strtod(FactOr(machine->facts, "usable_cpus", "0"), NULL), 0), PG_INT32_MAX);
	}
}

/* Say what a source's servers had.  Without "all", leave out what merely makes room for the runs.
 */
char *
SettingsText(const Json *source, bool all)
{
	List *incidental =
		list_make3("max_connections", "max_worker_processes", "shared_preload_libraries");
	List *differing = NIL;
	List *common = NIL;

	foreach_ptr (Json, setting, ItemsOf(source, "server_settings"))
	{
		char *name = TextOf(setting, "name");
		char *value = TextOf(setting, "value");
		char *text =
			name && value ?
				psprintf(*value && !strpbrk(value, " ,;") ? "%s=%s" : "%s='%s'", name, value) :
				NULL;

		if (text && TextOf(setting, "label"))
			AddText(differing, "%s has %s", TextOf(setting, "label"), text);
		else if (text && (all || !HasText(incidental, name)))
			common = lappend(common, text);
	}
	if (differing == NIL)
		return common ? psprintf("Settings: %s.", Joined(common, ", ")) : NULL;
	return psprintf("Settings that differ: %s.%s", Enumerated(differing, all ? PG_INT32_MAX : 6),
					TextIf(common, " All have %s.", Joined(common, ", ")));
}

static int
CompareSaid(const void *a, const void *b, int by)
{
	return strcmp(lsecond((const List *) a), lsecond((const List *) b));
}

/* Make lines of pairs of a name and a text.  Equal texts share a line, and a lone one needs no
 * name. */
static List *
ListByName(const List *pairs, int owners)
{
	List *lines = NIL;

	foreach_ptr (List, alike, GroupItems(pairs, CompareSaid, 0))
	{
		List *names = NIL;

		foreach_ptr (List, pair, alike)
			names = linitial(pair) ? lappend(names, linitial(pair)) : names;
		AddText(lines, "%s%s", TextIf(owners > 1 && names, "%s: ", Enumerated(names, 10)),
				(char *) lsecond((List *) linitial(alike)));
	}
	return lines;
}

static List *
ListSettings(const Findings *findings, bool all)
{
	List *pairs = NIL;

	foreach_ptr (Json, source, findings->sources)
		if (SettingsText(source, all))
			pairs = lappend(pairs, list_make2(TextOf(source, "name"), SettingsText(source, all)));
	return ListByName(pairs, list_length(findings->sources));
}

/* List the brief's lines on the machines and their settings. */
List *
ListMachines(const Findings *findings)
{
	List *pairs = NIL;

	foreach_ptr (Machine, machine, findings->machines)
		pairs = lappend(pairs, list_make2(machine->name, machine->description));
	return list_concat(ListByName(pairs, list_length(pairs)), ListSettings(findings, false));
}

void
AddMachines(Document *document, const Findings *findings)
{
	bool several = list_length(findings->machines) > 1;
	char *indent = psprintf("\n  %*s", FACT_NAME_WIDTH, "");

	BeginSection(document, several ? "Machines" : "Machine");
	foreach_ptr (Machine, machine, findings->machines)
	{
		List *lines = NIL;

		foreach_ptr (Fact, fact, machine->facts)
			if (fact->value && strcmp(fact->name, "summary") != 0)
				AddText(lines, "  %-*s%s", FACT_NAME_WIDTH,
						Cleaned(fact->name, FACT_NAME_WIDTH - 1),
						Joined(WrappedLines(Printable(fact->value, false),
											REPORT_WIDTH - 2 - FACT_NAME_WIDTH),
							   indent));
		AddParagraph(document, psprintf("%s%s", TextIf(several, "%s: ", machine->name),
										machine->description));
		if (lines)
			AddVerbatim(document, Joined(lines, "\n"), false);
	}
	AddLines(document, ListSettings(findings, true), PG_INT32_MAX);
}

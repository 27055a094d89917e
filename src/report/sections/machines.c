/*-------------------------------------------------------------------------
 *
 * machines.c
 *	  What a report says of its machines, and of the settings of their servers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "facts/machine.h"
#include "report/model/builds.h"
#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/machines.h"
#include "shared/texts.h"

#define FACT_NAME_WIDTH 24

/*
 * Say what settings a source's servers had; NULL if none.  Without "all", leave out those that
 * only make room for the runs.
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
		const char *quote;
		char *text;

		if (name == NULL || value == NULL)
			continue;
		quote = *value == '\0' || strpbrk(value, " ,;") ? "'" : "";
		text = psprintf("%s=%s%s%s", name, quote, value, quote);
		if (TextOf(setting, "label"))
			AddText(differing, "%s has %s", TextOf(setting, "label"), text);
		else if (all || !HasText(incidental, name))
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

/*
 * Make lines from pairs of a name and a text.  Equal texts share a line.  If there is only one
 * owner of texts, its name is left out.
 */
static List *
ListByName(const List *pairs, int owners)
{
	List *lines = NIL;

	foreach_ptr (List, alike, GroupItems(pairs, CompareSaid, 0))
	{
		List *names = NIL;

		foreach_ptr (List, pair, alike)
			if (linitial(pair))
				names = lappend(names, linitial(pair));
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

static char *
MachineText(const Machine *machine)
{
	return *machine->key ? machine->description : "The machine is not recorded in these rows.";
}

/*
 * Return a machine's text without the hash that Summary() in facts/build.c puts at its end.  That
 * only keeps the runs of different builds apart, and a reader would take it for a commit.
 */
static char *
WithoutHash(char *text)
{
	int start = (int) strlen(text) - (int) strlen(BUILD_HASH_PREFIX) - BUILD_HASH_DIGITS;

	if (start >= 0 && strncmp(text + start, BUILD_HASH_PREFIX, strlen(BUILD_HASH_PREFIX)) == 0)
		return pnstrdup(text, start);
	return text;
}

/* List the brief's lines on the machines and their settings. */
List *
ListMachines(const Findings *findings)
{
	bool hides_hash = ComparesBuilds(findings) || Member(findings->record, "subject");
	List *pairs = NIL;

	foreach_ptr (Machine, machine, findings->machines)
	{
		char *text = MachineText(machine);

		pairs = lappend(pairs, list_make2(machine->name, hides_hash ? WithoutHash(text) : text));
	}
	return list_concat(ListByName(pairs, list_length(pairs)), ListSettings(findings, false));
}

/* Write a fact's name, and its value in a column beside it. */
static char *
FactText(const Fact *fact)
{
	List *lines = WrappedLines(Printable(fact->value, false), REPORT_WIDTH - 2 - FACT_NAME_WIDTH);
	char *line_break = psprintf("\n  %*s", FACT_NAME_WIDTH, "");

	return psprintf("  %-*s%s", FACT_NAME_WIDTH, Cleaned(fact->name, FACT_NAME_WIDTH - 1),
					Joined(lines, line_break));
}

void
AddMachines(Document *document, const Findings *findings)
{
	bool several = list_length(findings->machines) > 1;

	BeginSection(document, several ? "Machines" : "Machine");
	foreach_ptr (Machine, machine, findings->machines)
	{
		List *lines = NIL;

		foreach_ptr (Fact, fact, machine->facts)
			if (fact->value && strcmp(fact->name, "summary") != 0)
				lines = lappend(lines, FactText(fact));
		AddParagraph(document, psprintf("%s%s", TextIf(several, "%s: ", machine->name),
										MachineText(machine)));
		if (lines)
			AddVerbatim(document, Joined(lines, "\n"), false);
	}
	AddLines(document, ListSettings(findings, true), PG_INT32_MAX);
}

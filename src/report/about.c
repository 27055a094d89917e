/*-------------------------------------------------------------------------
 *
 * about.c
 *	  What a report is told besides the trials.
 *
 * "about" is a JSON object with what only the command knows.  All its keys are
 * optional:
 *
 * command, tuning     how to repeat the runs, and whether they were a search
 * cautions, remarks   sentences for the conclusion
 * items               further sections of the report
 * machines            by "machine": its place, name, description and facts
 * gists               by label: what it is
 * loads               by strategy: what a real load calls workers and operations
 * sides               the readers and the writers of each cell; see ReadSides()
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "facts/machine.h"
#include "report/about.h"
#include "report/document.h"
#include "report/members.h"
#include "report/words.h"
#include "shared/texts.h"

#define NAME_WIDTH 120

/* The row is the one that the cell was read from. */
void
ReadSides(StudyCell *cell, const Answer *row, const JsonbValue *about)
{
	const char *path[] = {"sides", cell->machine ? cell->machine : "", RawText(row, "workload"), RawText(row, "strategy"),
						  cell->contender->key, RawText(row, "workers"), psprintf("%d", cell->candidate)};

	for (size_t i = 0; i < lengthof(path); i++)
		about = Member(about, path[i]);
	for (int mode = 0; mode < ACCESS_MODES; mode++)
	{
		const JsonbValue *side = Member(about, mode == MODE_READ ? "read" : "write");

		cell->sides[mode] = (Side){NumberMember(side, "ops_per_s"), NumberMember(side, "wait_max_ns")};
	}
}

static void
ReadNames(Findings *findings, const JsonbValue *about)
{
	ListCell *each;

	foreach (each, findings->sites)
	{
		Site *site = lfirst(each);
		const JsonbValue *machine = Member(Member(about, "machines"), site->home);

		site->name = NameMember(machine, "name", NAME_WIDTH, psprintf("machine %d", site->number));
		site->description = TextMember(machine, "description", false);
		if (site->description == NULL && *site->home)
			site->description = Printable(site->home, false);
	}

	foreach (each, findings->studies)
	{
		Study *study = lfirst(each);
		const JsonbValue *load = Member(Member(about, "loads"), ((StudyCell *) linitial(study->cells))->strategy);

		study->worker = NameMember(load, "worker", NAME_WIDTH, "worker");
		study->operations = NameMember(load, "operations", NAME_WIDTH, "acquisitions");
	}

	foreach (each, findings->contenders)
	{
		Contender *contender = lfirst(each);

		contender->gist = NameMember(Member(about, "gists"), contender->key, NAME_WIDTH, contender->gist);
	}
}

/* A site has the facts that the command gives, or this machine's if it is this machine. */
static void
ReadFacts(Findings *findings, QueryInput input, const char *schema)
{
	static const char sql[] =
		"WITH here AS (SELECT * FROM %s.spinstress_machine() WITH ORDINALITY),"
		"  site AS (SELECT * FROM unnest($2) WITH ORDINALITY s(home, number)) "
		"SELECT number, name, value FROM ("
		"  SELECT number, f.key AS name, f.value, (SELECT ordinality FROM here WHERE name = f.key)"
		"  FROM site, jsonb_each_text($1 #> ARRAY['machines', home, 'facts']) f"
		"  UNION ALL"
		"  SELECT number, here.* FROM site, here"
		"  WHERE NOT $1 ? 'machines' AND home = (SELECT value FROM here WHERE name = 'summary')) f "
		"WHERE name <> 'summary' AND value IS NOT NULL ORDER BY ordinality, name";
	ArrayBuildState *homes = NULL;
	Answer answer;
	ListCell *each;

	foreach (each, findings->sites)
		homes = accumArrayResult(homes, CStringGetTextDatum(((Site *) lfirst(each))->home), false, TEXTOID, CurrentMemoryContext);
	AddParameter(&input, TEXTARRAYOID, makeArrayResult(homes, CurrentMemoryContext), false);

	answer = Ask(&input, psprintf(sql, schema));
	while (NextRow(&answer))
	{
		Site *site = list_nth(findings->sites, CountOf(&answer, "number") - 1);

		site->facts = AddFact(site->facts, TextOf(&answer, "name"), TextOf(&answer, "value"));
		if (SameText(RawText(&answer, "name"), "usable_cpus"))
			site->cpus = CountOf(&answer, "value");
	}
}

static List *
ReadTexts(QueryInput *input, const char *key)
{
	Answer answer = Ask(input, psprintf("SELECT jsonb_array_elements_text($1->'%s') AS text", key));
	List *texts = NIL;

	while (NextRow(&answer))
		if (RawText(&answer, "text"))
			texts = lappend(texts, TextOf(&answer, "text"));
	return texts;
}

static void
ReadSections(Findings *findings, QueryInput *input)
{
	Answer answer = Ask(input, "SELECT * FROM jsonb_to_recordset($1->'items') i(section text, kind text, text text) "
							   "WHERE section || text IS NOT NULL");
	DocumentSection *section = NULL;

	while (NextRow(&answer))
	{
		const char *name = RawText(&answer, "kind");
		const char *title = Shortened(TextOf(&answer, "section"), REPORT_WIDTH);
		ItemKind kind = SameText(name, "verbatim") ? ITEM_VERBATIM : SameText(name, "listing") ? ITEM_LISTING :
																								 ITEM_BULLET;

		if (section == NULL || !SameText(section->title, title))
		{
			section = NewSection(title);
			findings->sections = lappend(findings->sections, section);
		}
		AddItem(section, kind, Printable(RawText(&answer, "text"), kind != ITEM_BULLET));
	}
}

/* Call it when the cells have been read, and before SPI_finish(). */
void
ReadAbout(Findings *findings, const char *schema, Jsonb *json)
{
	QueryInput input = {0};
	JsonbValue about;

	JsonbToJsonbValue(json, &about);
	AddParameter(&input, JSONBOID, JsonbPGetDatum(json), false);
	findings->command = TextMember(&about, "command", true);
	findings->tuning = FlagMember(&about, "tuning");
	findings->cautions = ReadTexts(&input, "cautions");
	findings->remarks = ReadTexts(&input, "remarks");
	ReadNames(findings, &about);
	ReadFacts(findings, input, schema);
	ReadSections(findings, &input);
}

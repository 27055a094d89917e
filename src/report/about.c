/*-------------------------------------------------------------------------
 *
 * about.c
 *	  What a report is told besides the trials.
 *
 * "about" is a JSON object with what only the command knows.  All its keys are
 * optional:
 *
 * command, tuning     how to repeat the runs, and whether they were a search
 * cautions, remarks   sentences for the brief
 * settings            sentences on the servers' settings
 * waits               sentences on how pgbench's clients waited
 * hardly_waits        true if that was too little for a strategy to matter
 * items               further sections of the report
 * machines            by "machine": its place, name, description and facts
 * phrases             by label: what it is, in a few words
 * cells               each cell's readers and writers, or its passes; see ReadFigures()
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "facts/machine.h"
#include "report/document.h"
#include "report/findings.h"
#include "report/query.h"
#include "report/words.h"
#include "shared/texts.h"

#define NAME_WIDTH 160
#define DESCRIPTION_WIDTH 4096

static PassFigures
ReadPasses(const JsonbValue *passes)
{
	double failed = NumberMember(passes, "failed");

	return (PassFigures){
		.failed = failed / (failed + NumberMember(passes, "passes")),
		.latency = NumberMember(passes, "latency_ns"),
		.latency_p99 = NumberMember(passes, "latency_p99_ns"),
		.cpu = NumberMember(passes, "cpu_ns"),
		.idle_clients = NumberMember(passes, "idle_clients"),
		.pinned = NumberMember(passes, "pinned") > 0,
	};
}

/* Give a cell the figures that trials lack.  The workload is as the trials have it. */
void
ReadFigures(StudyCell *cell, const char *workload, const JsonbValue *about)
{
	const char *path[] = {"cells",
						  cell->ran_on ? cell->ran_on : "",
						  workload,
						  cell->strategy,
						  cell->candidate->key,
						  psprintf("%d", cell->workers),
						  psprintf("%d", cell->ordinal)};

	for (size_t i = 0; i < lengthof(path); i++)
		about = Member(about, path[i]);
	cell->passes = ReadPasses(Member(about, "passes"));
	for (int mode = 0; mode < ACCESS_MODES; mode++)
	{
		const JsonbValue *figures = Member(about, mode == MODE_READ ? "read" : "write");

		cell->modes[mode] =
			(ModeFigures){NumberMember(figures, "ops_per_s"), NumberMember(figures, "wait_max_ns")};
	}
}

static void
ReadNames(Findings *findings, const JsonbValue *about)
{
	foreach_ptr (Machine, machine, findings->machines)
	{
		const JsonbValue *given = Member(Member(about, "machines"), machine->key);

		machine->name = TextMember(given, "name", NAME_WIDTH);
		machine->description = TextMember(given, "description", DESCRIPTION_WIDTH);
		if (machine->description == NULL)
			machine->description = Printable(
				*machine->key ? machine->key : "The machine is not recorded in these rows.", false);
	}

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		const char *phrase = TextMember(Member(about, "phrases"), candidate->key, NAME_WIDTH);

		candidate->phrase = phrase ? phrase : candidate->phrase;
	}
}

/* A machine has the facts that the command gives, or our own if it is this one. */
static void
ReadFacts(Findings *findings, QueryInput input, const char *schema)
{
	static const char sql[] =
		"WITH here AS (SELECT * FROM %s.spinstress_machine() WITH ORDINALITY),"
		"  machine AS (SELECT * FROM unnest($2) WITH ORDINALITY m(id, number)) "
		"SELECT number, name, value FROM ("
		"  SELECT number, key AS name, f.value, (SELECT ordinality FROM here WHERE name = key)"
		"  FROM machine, jsonb_each_text($1 #> ARRAY['machines', id, 'facts']) f"
		"  UNION ALL"
		"  SELECT number, here.* FROM machine, here"
		"  WHERE NOT $1 ? 'machines' AND id = (SELECT value FROM here WHERE name = 'summary')) f "
		"WHERE name <> 'summary' AND value IS NOT NULL ORDER BY ordinality, name";
	ArrayBuildState *keys = NULL;
	Answer answer;

	foreach_ptr (Machine, machine, findings->machines)
		keys = accumArrayResult(keys, CStringGetTextDatum(machine->key), false, TEXTOID,
								CurrentMemoryContext);
	AddParameter(&input, TEXTARRAYOID, makeArrayResult(keys, CurrentMemoryContext), false);

	answer = Ask(&input, psprintf(sql, schema));
	while (NextRow(&answer))
	{
		Machine *machine = list_nth(findings->machines, CountOf(&answer, "number") - 1);

		machine->facts = AddFact(machine->facts, TextOf(&answer, "name"), TextOf(&answer, "value"));
		if (SameText(RawText(&answer, "name"), "usable_cpus"))
			machine->cpus = CountOf(&answer, "value");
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
	Answer answer =
		Ask(input,
			"SELECT * FROM jsonb_to_recordset($1->'items') i(section text, kind text, text text) "
			"WHERE section || text IS NOT NULL");
	DocumentSection *section = NULL;

	while (NextRow(&answer))
	{
		const char *name = RawText(&answer, "kind");
		const char *title = Shortened(TextOf(&answer, "section"), REPORT_WIDTH);
		ItemKind kind = SameText(name, "verbatim") ? ITEM_VERBATIM :
						SameText(name, "listing")  ? ITEM_LISTING :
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
	Answer answer;

	JsonbToJsonbValue(json, &about);
	AddParameter(&input, JSONBOID, JsonbPGetDatum(json), false);
	answer = Ask(&input, "SELECT $1->>'command' AS command, $1->'tuning' = 'true' AS tuning,"
						 "  $1->'hardly_waits' = 'true' AS hardly_waits");
	(void) NextRow(&answer);
	findings->command = Printable(RawText(&answer, "command"), true);
	findings->tuning = FlagOf(&answer, "tuning");
	findings->hardly_waits = FlagOf(&answer, "hardly_waits");
	findings->settings = ReadTexts(&input, "settings");
	findings->waits = ReadTexts(&input, "waits");
	findings->cautions = ReadTexts(&input, "cautions");
	findings->remarks = ReadTexts(&input, "remarks");
	ReadNames(findings, &about);
	ReadFacts(findings, input, schema);
	ReadSections(findings, &input);
}

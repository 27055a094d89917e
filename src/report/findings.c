/*-------------------------------------------------------------------------
 *
 * findings.c
 *	  Fetches the statistics of some trials from SQL, and arranges them for a report.
 *
 * "about" is a JSON object with what only the command knows.  All its keys are
 * optional, and are read by the queries below.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type_d.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "experiment/defaults.h"
#include "facts/machine.h"
#include "report/document.h"
#include "report/findings.h"
#include "report/words.h"
#include "shared/texts.h"

/* Looking things up by name takes time in proportion to their number. */
#define MAX_NAMES 2000

const char *const VerdictNames[] = {NULL, "faster", "slower", "equivalent", "inconclusive"};

/* The parameters of every query: $1 is the trials, and $2 is "about". */
typedef struct QueryInput
{
	Oid types[2];
	Datum values[2];
	char nulls[2];
} QueryInput;

/* The rows of a query, and the current one. */
typedef struct Answer
{
	SPITupleTable *table;
	int64 row;
} Answer;

/* The rows last until SPI_finish(), but whatever the caller allocates stays its own. */
static Answer
Ask(QueryInput *input, const char *sql)
{
	MemoryContext context = CurrentMemoryContext;

	if (SPI_execute_with_args(sql, 2, input->types, input->values, input->nulls, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", sql);
	MemoryContextSwitchTo(context);
	return (Answer){SPI_tuptable, -1};
}

static bool
NextRow(Answer *answer)
{
	CHECK_FOR_INTERRUPTS();
	return (uint64) ++answer->row < answer->table->numvals;
}

static char *
RawText(const Answer *answer, const char *column)
{
	TupleDesc columns = answer->table->tupdesc;

	return SPI_getvalue(answer->table->vals[answer->row], columns, SPI_fnumber(columns, column));
}

static char *
TextOf(const Answer *answer, const char *column)
{
	return Printable(RawText(answer, column), false);
}

static double
NumberOf(const Answer *answer, const char *column)
{
	char *text = RawText(answer, column);

	return text ? strtod(text, NULL) : NAN;
}

/* 0 for NULL. */
static int
CountOf(const Answer *answer, const char *column)
{
	return (int) fmin(fmax(NumberOf(answer, column), 0), PG_INT32_MAX);
}

static bool
FlagOf(const Answer *answer, const char *column)
{
	return SameText(RawText(answer, column), "t");
}

static Verdict
VerdictOf(const Answer *answer, const char *column)
{
	Verdict verdict = VERDICT_OPEN;

	while (verdict > VERDICT_NONE && !SameText(RawText(answer, column), VerdictNames[verdict]))
		verdict--;
	return verdict;
}

static void *
AddNamed(List **list, size_t size, const char *what)
{
	if (list_length(*list) == MAX_NAMES)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a report cannot have over %d %s", MAX_NAMES, what),
				errhint("Report on a part of the trials, or use spinstress_summary()."));
	*list = lappend(*list, palloc0(size));
	return llast(*list);
}

static Site *
FindSite(Findings *findings, const Answer *row)
{
	const char *home = RawText(row, "home");
	ListCell *each;
	Site *site;

	foreach (each, findings->sites)
		if (SameText(((Site *) lfirst(each))->home, home))
			return lfirst(each);

	site = AddNamed(&findings->sites, sizeof(Site), "machines");
	site->number = list_length(findings->sites);
	site->home = home;
	site->name = TextOf(row, "site_name");
	if (site->name == NULL)
		site->name = psprintf("machine %d", site->number);
	site->description = TextOf(row, "site_description");
	return site;
}

/* Where builds are compared, the label names the build and the strategy names the lock. */
static bool
SameBaseline(const Study *a, const Study *b)
{
	return SameText(a->baseline_label, b->baseline_label) && SameText(a->baseline_strategy, b->baseline_strategy);
}

static Study *
FindStudy(Findings *findings, const Answer *row)
{
	Study key = {TextOf(row, "study"), TextOf(row, "baseline"), TextOf(row, "baseline_strategy")};
	ListCell *each;

	foreach (each, findings->studies)
	{
		Study *study = lfirst(each);

		if (SameText(study->workload, key.workload) && SameBaseline(study, &key))
			return study;
	}

	key.real_load = FlagOf(row, "real_load");
	key.worker = TextOf(row, "worker");
	key.operations = TextOf(row, "operations");
	return memcpy(AddNamed(&findings->studies, sizeof(Study), "workloads"), &key, sizeof(Study));
}

static Contender *
FindContender(Findings *findings, const Answer *row)
{
	Contender key = {.label = TextOf(row, "label"), .namesake = CountOf(row, "namesake")};
	ListCell *each;

	foreach (each, findings->contenders)
	{
		Contender *contender = lfirst(each);

		if (SameText(contender->label, key.label) && contender->namesake == key.namesake)
			return contender;
	}

	key.number = list_length(findings->contenders) + 1;
	key.name = key.namesake > 0 ? psprintf("%s #%d", key.label, key.namesake) : key.label;
	key.gist = TextOf(row, "gist");
	if (key.gist == NULL && SameText(key.label, TextOf(row, "strategy")))
		key.gist = StrategyGist(key.label);
	return memcpy(AddNamed(&findings->contenders, sizeof(Contender), "labels"), &key, sizeof(Contender));
}

static StudyCell *
ReadCell(Findings *findings, const Answer *row)
{
	StudyCell *cell = palloc(sizeof(StudyCell));

	*cell = (StudyCell){
		.site = FindSite(findings, row),
		.study = FindStudy(findings, row),
		.contender = FindContender(findings, row),
		.base = FlagOf(row, "is_baseline") ? cell : NULL,
		.strategy = TextOf(row, "strategy"),
		.machine = RawText(row, "machine"),
		.workers = CountOf(row, "workers"),
		.candidate = CountOf(row, "candidate"),
		.runs = CountOf(row, "runs"),
		.n = CountOf(row, "n"),
		.pairs = CountOf(row, "pairs"),
		.mean = NumberOf(row, "mean_ns"),
		.stddev = NumberOf(row, "stddev_ns"),
		.median = NumberOf(row, "median_ns"),
		.q1 = NumberOf(row, "q1_ns"),
		.q3 = NumberOf(row, "q3_ns"),
		.spins = NumberOf(row, "spins_per_op"),
		.sleeps = NumberOf(row, "sleeps_per_op"),
		.switches = NumberOf(row, "switches_per_s"),
		.fairness = NumberOf(row, "fairness"),
		.wait_p999 = NumberOf(row, "wait_p999_ns"),
		.longest_wait = NumberOf(row, "longest_wait"),
		.speedup = NumberOf(row, "speedup"),
		.ci_low = NumberOf(row, "ci_low"),
		.ci_high = NumberOf(row, "ci_high"),
		.verdict = VerdictOf(row, "verdict"),
		.wait_verdict = VerdictOf(row, "wait_verdict"),
		.pipeline = FlagOf(row, "pipeline"),
		.lost_updates = fabs(NumberOf(row, "lost_updates")) > 0,
		.no_verdict = TextOf(row, "no_verdict"),
		.shortest_ms = NumberOf(row, "shortest_ms"),
		.longest_ms = NumberOf(row, "longest_ms"),
		.seconds = NumberOf(row, "seconds"),
		.rounds = CountOf(row, "rounds"),
		.seed = TextOf(row, "seed"),
	};

	findings->cells = lappend(findings->cells, cell);
	cell->study->cells = lappend(cell->study->cells, cell);
	cell->contender->cells = lappend(cell->contender->cells, cell);
	return cell;
}

static void
ReadWarning(StudyCell *cell, const Answer *row)
{
	RunWarning *warning = palloc(sizeof(RunWarning));

	*warning = (RunWarning){TextOf(row, "kind"), TextOf(row, "example"), CountOf(row, "warned"), FlagOf(row, "weakens")};
	if (SameText(warning->kind, CROWDED_KIND))
		cell->crowded = true;
	else if (warning->kind)
		cell->warnings = lappend(cell->warnings, warning);
}

/*
 * There is a row for each warning of each cell.  Machines calibrate busy work
 * differently, so loops_per_us alone does not keep their studies apart.
 */
static void
ReadCells(Findings *findings, QueryInput *input, const char *schema)
{
	Answer answer = Ask(input, psprintf(
								   "SELECT c.*, w.*, %1$s._spinstress_weakens(kind, warned, runs) AS weakens,"
								   "  1000 * extract(epoch FROM shortest) AS shortest_ms, 1000 * extract(epoch FROM longest) AS longest_ms,"
								   "  site->>'name' AS site_name, coalesce(site->>'description', nullif(home, '')) AS site_description,"
								   "  $2->'gists'->>label AS gist, load IS NOT NULL AS real_load,"
								   "  coalesce(load->>'worker', 'worker') AS worker, coalesce(load->>'operations', 'acquisitions') AS operations "
								   "FROM (SELECT c.*, (summary).*,"
								   "        CASE WHEN count(*) OVER (PARTITION BY home, (summary).workload, (summary).baseline, baseline_strategy,"
								   "                                 (summary).workers, (summary).label) > 1 THEN (summary).candidate END AS namesake,"
								   "        CASE WHEN min(home) OVER () = max(home) OVER () THEN (summary).workload"
								   "             ELSE btrim(regexp_replace((summary).workload, 'loops_per_us=[0-9]+ ?', '')) END AS study,"
								   "        $2->'machines'->home AS site, $2->'loads'->(summary).strategy AS load"
								   "      FROM %1$s._spinstress_cells($1, NULL::text, 0.02::float8, 0.05::float8, true) c) c "
								   "LEFT JOIN LATERAL (SELECT kind, runs AS warned, example"
								   "                   FROM jsonb_to_recordset(c.warnings) w(kind text, runs bigint, example text)) w ON true "
								   "ORDER BY site->'place', home, load IS NOT NULL, length(workload), workload, baseline,"
								   "  baseline_strategy, workers, candidate, id",
								   schema));
	StudyCell *cell = NULL;
	int id = 0;

	while (NextRow(&answer))
	{
		if (cell == NULL || CountOf(&answer, "id") != id)
			cell = ReadCell(findings, &answer);
		id = CountOf(&answer, "id");
		ReadWarning(cell, &answer);
	}
}

/* The baseline is candidate 1, so it comes first among the cells that it serves. */
static void
LinkBaselines(Study *study)
{
	const StudyCell *base = NULL;
	ListCell *each;

	foreach (each, study->cells)
	{
		StudyCell *cell = lfirst(each);

		if (cell->base == cell)
		{
			base = cell;
			study->baseline = cell->contender;
		}
		else if (base && base->site == cell->site && base->workers == cell->workers)
			cell->base = base;
	}
}

/* Do all microbenchmarks set their rivals against the same lock of the same build? */
static bool
ShareOneBaseline(const List *studies)
{
	const Study *first = NULL;
	ListCell *each;

	foreach (each, studies)
	{
		const Study *study = lfirst(each);

		if (study->real_load)
			continue;
		if (first == NULL)
			first = study;
		else if (!SameBaseline(study, first))
			return false;
	}
	return true;
}

/* A standard workload has a name.  Of "latency=on hold=1us", only "hold=1us" makes a difference to it. */
static void
NameStudies(Findings *findings)
{
	bool one_baseline = ShareOneBaseline(findings->studies);
	List *gists = NIL;
	ListCell *each;

	foreach (each, findings->studies)
	{
		Study *study = lfirst(each);
		const char *strategy = study->baseline_strategy;

		LinkBaselines(study);
		study->gist = WorkloadGist(study->workload);
		for (const StandardWorkload *standard = StandardWorkloads; standard->name; standard++)
			if (SameText(study->gist, WorkloadGist(standard->text)))
				study->name = standard->name;

		if (study->real_load)
			study->name = ((StudyCell *) linitial(study->cells))->strategy;
		else if (study->name == NULL)
		{
			gists = AppendNewText(gists, study->gist);
			study->name = psprintf("load %d", PlaceOfText(gists, study->gist) + 1);
		}

		/* Where builds are compared, the labels do not say which lock was run. */
		study->workload_name = study->name;
		if (!study->real_load && strategy && !SameText(strategy, study->baseline_label))
			study->name = psprintf("%s %s", strategy, study->name);
		study->short_name = one_baseline ? study->workload_name : study->name;
	}

	/* Whatever else tells two studies apart is in their titles. */
	for (int i = list_length(findings->studies) - 1; i > 0; i--)
	{
		Study *study = list_nth(findings->studies, i);
		int earlier = 0;

		for (int j = 0; j < i; j++)
			earlier += SameText(((Study *) list_nth(findings->studies, j))->name, study->name);
		if (earlier > 0)
		{
			study->name = psprintf("%s #%d", study->name, earlier + 1);
			study->short_name = psprintf("%s #%d", study->short_name, earlier + 1);
		}
	}
}

/* The most workers that have a CPU each, but at least two. */
static void
ChooseFocus(Findings *findings)
{
	ListCell *each;

	foreach (each, findings->cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->site->cpus > 0 && cell->workers > cell->site->cpus)
			((StudyCell *) lfirst(each))->crowded = true;
		if (!cell->crowded && !cell->study->real_load)
			cell->site->focus = Max(cell->site->focus, cell->workers);
	}

	foreach (each, findings->cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->site->focus <= 1)
			cell->site->focus = Max(cell->site->focus, cell->workers);
	}
}

/* A site has the facts that the command gives, or this machine's if it is this machine. */
static void
ReadFacts(Findings *findings, QueryInput *input, const char *schema)
{
	Answer answer = Ask(input, psprintf(
								   "WITH here AS (SELECT * FROM %s.spinstress_machine() WITH ORDINALITY) "
								   "SELECT home, name, value FROM ("
								   "  SELECT m.key AS home, f.key AS name, f.value, (SELECT ordinality FROM here WHERE name = f.key)"
								   "  FROM jsonb_each($2->'machines') m, jsonb_each_text(m.value->'facts') f"
								   "  UNION ALL"
								   "  SELECT (SELECT value FROM here WHERE name = 'summary'), * FROM here WHERE NOT $2 ? 'machines') f "
								   "WHERE name <> 'summary' AND value IS NOT NULL ORDER BY ordinality, name",
								   schema));
	ListCell *each;

	while (NextRow(&answer))
	{
		const char *home = RawText(&answer, "home");

		foreach (each, findings->sites)
		{
			Site *site = lfirst(each);

			if (!SameText(site->home, home))
				continue;
			site->facts = AddFact(site->facts, TextOf(&answer, "name"), TextOf(&answer, "value"));
			if (SameText(RawText(&answer, "name"), "usable_cpus"))
				site->cpus = CountOf(&answer, "value");
		}
	}
}

static List *
ReadTexts(QueryInput *input, const char *key)
{
	Answer answer = Ask(input, psprintf("SELECT jsonb_array_elements_text($2->'%s') AS text", key));
	List *texts = NIL;

	while (NextRow(&answer))
		if (RawText(&answer, "text"))
			texts = lappend(texts, TextOf(&answer, "text"));
	return texts;
}

static void
ReadAbout(Findings *findings, QueryInput *input)
{
	Answer answer = Ask(input, "SELECT $2->>'command' AS command, $2->'tuning' = 'true' AS tuning");
	DocumentSection *section = NULL;

	(void) NextRow(&answer);
	findings->command = Printable(RawText(&answer, "command"), true);
	findings->tuning = FlagOf(&answer, "tuning");
	findings->cautions = ReadTexts(input, "cautions");
	findings->remarks = ReadTexts(input, "remarks");

	answer = Ask(input, "SELECT * FROM jsonb_to_recordset($2->'items') i(section text, kind text, text text) "
						"WHERE section || text IS NOT NULL");
	while (NextRow(&answer))
	{
		const char *name = RawText(&answer, "kind");
		ItemKind kind = SameText(name, "verbatim") ? ITEM_VERBATIM : SameText(name, "listing") ? ITEM_LISTING :
																								 ITEM_BULLET;

		if (section == NULL || !SameText(section->title, TextOf(&answer, "section")))
		{
			section = NewSection(TextOf(&answer, "section"));
			findings->sections = lappend(findings->sections, section);
		}
		AddItem(section, kind, Printable(RawText(&answer, "text"), kind != ITEM_BULLET));
	}
}

static void
ReadRanks(Findings *findings, QueryInput *input, const char *schema)
{
	Answer answer = Ask(input, psprintf("SELECT * FROM %s._spinstress_rank($1)", schema));
	ListCell *each;

	while (NextRow(&answer))
	{
		foreach (each, findings->contenders)
		{
			Contender *contender = lfirst(each);

			if (!SameText(contender->label, TextOf(&answer, "strategy")))
				continue;
			contender->recommended = FlagOf(&answer, "recommended");
			contender->starves = FlagOf(&answer, "starves");
			contender->tied = FlagOf(&answer, "tied");
		}
	}
}

/* "trials" is an array of this type, as spinstress_summary() takes it. */
Findings *
GatherFindings(const char *schema, Oid type, NullableDatum trials, const char *about)
{
	MemoryContext context = CurrentMemoryContext;
	Findings *findings = palloc0(sizeof(Findings));
	QueryInput input = {
		.types = {type, JSONBOID},
		.values = {trials.value, DirectFunctionCall1(jsonb_in, CStringGetDatum(about))},
		.nulls = {trials.isnull ? 'n' : ' ', ' '},
	};

	schema = quote_identifier(schema);
	SPI_connect();
	MemoryContextSwitchTo(context);

	ReadCells(findings, &input, schema);
	if (findings->cells == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are no trials to report on"),
				errhint("Call spinstress_report() without an argument to run the standard suite."));
	ReadFacts(findings, &input, schema);
	ReadAbout(findings, &input);
	if (findings->tuning)
		ReadRanks(findings, &input, schema);
	SPI_finish();

	NameStudies(findings);
	ChooseFocus(findings);
	return findings;
}

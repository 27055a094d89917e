/*-------------------------------------------------------------------------
 *
 * findings.c
 *	  Fetches the statistics of some trials from SQL, and arranges them for a report.
 *
 * Any role can get here with any rows.  So nothing may be assumed of them, and
 * no list may grow as the product of two others.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "experiment/defaults.h"
#include "report/about.h"
#include "report/answer.h"
#include "report/members.h"
#include "report/recommendation.h"
#include "report/verdicts.h"
#include "report/words.h"
#include "shared/texts.h"

/* Looking things up by name takes time in proportion to their number. */
#define MAX_NAMES 2000
#define MAX_CELLS 20000
#define CELLS_NOUN "rows of the summary"

/* A run has far fewer kinds of warning than this, and shorter ones. */
#define MAX_WARNING_KINDS 32
#define KIND_WIDTH 40
#define EXAMPLE_WIDTH 400

const char *const VerdictNames[] = {NULL, "faster", "slower", "equivalent", "inconclusive"};

static Verdict
VerdictOf(const Answer *answer, const char *column)
{
	Verdict verdict = VERDICT_OPEN;

	while (verdict > VERDICT_NONE && !SameText(RawText(answer, column), VerdictNames[verdict]))
		verdict--;
	return verdict;
}

static void
CheckLimit(int count, int most, const char *what)
{
	if (count > most)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a report cannot have over %d %s", most, what),
				errhint("Report on a part of the trials, or use spinstress_summary()."));
}

/* Add a copy of something to a list that may grow only so long, and return it. */
static void *
AddCopy(List **list, const void *item, size_t size, int most, const char *what)
{
	CheckLimit(list_length(*list) + 1, most, what);
	*list = lappend(*list, memcpy(palloc(size), item, size));
	return llast(*list);
}

/* Counting the cells is far quicker than judging them, so too many are refused at once. */
static void
CountCellsFirst(QueryInput *input)
{
	Answer answer = Ask(input, "SELECT count(*) FROM (SELECT DISTINCT (t).machine, (t).workload, (t).workers, (t).candidate,"
							   "  (t).label, (t).strategy FROM (SELECT unnest($1)) trial(t)) cell");

	(void) NextRow(&answer);
	CheckLimit(CountOf(&answer, "count"), MAX_CELLS, CELLS_NOUN);
}

/* The cells of a site come one after another. */
static Site *
FindSite(Findings *findings, const Answer *row)
{
	Site site = {.number = list_length(findings->sites) + 1, .home = RawText(row, "home")};

	if (findings->sites && SameText(((Site *) llast(findings->sites))->home, site.home))
		return llast(findings->sites);
	return AddCopy(&findings->sites, &site, sizeof(Site), MAX_NAMES, "machines");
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

	key.number = list_length(findings->studies) + 1;
	key.real_load = FlagOf(row, "real_load");
	return AddCopy(&findings->studies, &key, sizeof(Study), MAX_NAMES, "workloads");
}

static Contender *
FindContender(Findings *findings, const Answer *row)
{
	Contender new = {.key = RawText(row, "label"), .namesake = CountOf(row, "namesake")};
	ListCell *each;

	foreach (each, findings->contenders)
	{
		Contender *contender = lfirst(each);

		if (contender->namesake == new.namesake && SameText(contender->key, new.key))
			return contender;
	}

	new.number = list_length(findings->contenders) + 1;
	new.label = TextOf(row, "label");
	new.name = new.namesake > 0 ? psprintf("%s #%d", new.label, new.namesake) : new.label;
	if (SameText(new.key, RawText(row, "strategy")))
		new.gist = StrategyGist(new.label);
	return AddCopy(&findings->contenders, &new, sizeof(Contender), MAX_NAMES, "labels");
}

static void
ReadWarnings(StudyCell *cell, const Answer *row)
{
	NullableDatum column = DatumOf(row, "warnings");
	Jsonb *warnings = column.isnull ? NULL : DatumGetJsonbP(column.value);

	for (int i = 0; warnings && i < (int) JB_ROOT_COUNT(warnings); i++)
	{
		const JsonbValue *object = getIthJsonbValueFromContainer(&warnings->root, i);
		RunWarning warning = {NameMember(object, "kind", KIND_WIDTH, ""), NameMember(object, "example", EXAMPLE_WIDTH, ""),
							  (int64) NumberMember(object, "runs"), FlagMember(object, "weakens")};

		if (SameText(warning.kind, CROWDED_KIND))
			cell->crowded = true;
		else
			(void) AddCopy(&cell->warnings, &warning, sizeof(warning), MAX_WARNING_KINDS, "kinds of warning");
	}
}

static void
ReadCell(Findings *findings, const Answer *row, const JsonbValue *about)
{
	StudyCell new = {
		.number = list_length(findings->cells) + 1,
		.site = FindSite(findings, row),
		.study = FindStudy(findings, row),
		.contender = FindContender(findings, row),
		.strategy = TextOf(row, "strategy"),
		.machine = RawText(row, "machine"),
		.workers = (int) NumberOf(row, "workers"),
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
		.fairness_q1 = NumberOf(row, "fairness_q1"),
		.wait_p999 = NumberOf(row, "wait_p999_ns"),
		.longest_wait = NumberOf(row, "longest_wait"),
		.longest_wait_q3 = NumberOf(row, "longest_wait_q3"),
		.speedup = NumberOf(row, "speedup"),
		.ci_low = NumberOf(row, "ci_low"),
		.ci_high = NumberOf(row, "ci_high"),
		.verdict = VerdictOf(row, "verdict"),
		.wait_verdict = VerdictOf(row, "wait_verdict"),
		.pipeline = FlagOf(row, "pipeline"),
		.no_verdict = TextOf(row, "no_verdict"),
		.shortest_ms = NumberOf(row, "shortest_ms"),
		.longest_ms = NumberOf(row, "longest_ms"),
		.seconds = NumberOf(row, "seconds"),
		.seed = TextOf(row, "seed"),
	};
	StudyCell *cell = AddCopy(&findings->cells, &new, sizeof(StudyCell), MAX_CELLS, CELLS_NOUN);

	if (FlagOf(row, "is_baseline"))
	{
		cell->base = cell;
		findings->blocks++;
	}
	ReadWarnings(cell, row);
	ReadSides(cell, row, about);
	cell->contender->broken |= fabs(NumberOf(row, "lost_updates")) > 0 || CountWarned(cell, "lost updates") > 0;
	cell->study->cells = lappend(cell->study->cells, cell);
	cell->contender->cells = lappend(cell->contender->cells, cell);
}

/*
 * The call that gives the cells of $1, against the baseline that $3 names.  It
 * goes by the version and not by what functions exist, since another role may
 * have made one with the newer name.
 */
static char *
CellsCall(const char *schema)
{
	Answer answer = Ask(&(QueryInput){0}, "SELECT FROM pg_extension WHERE extname = 'spinstress' AND extversion = '1.1'");

	return psprintf("%s.%s($1, $3, 0.02::float8, 0.05::float8, true)", schema,
					NextRow(&answer) ? "_spinstress_cells" : "_spinstress_judge_cells");
}

/* Machines calibrate busy work differently, so loops_per_us alone does not keep their studies apart. */
static void
ReadCells(Findings *findings, QueryInput *input, const char *schema, Jsonb *json)
{
	static const char sql[] =
		"SELECT (summary).*, home, baseline_strategy, is_baseline, no_verdict, pipeline, runs, fairness_q1,"
		"  longest_wait, longest_wait_q3, wait_verdict, seed, seconds,"
		"  1000 * extract(epoch FROM shortest) AS shortest_ms, 1000 * extract(epoch FROM longest) AS longest_ms,"
		"  ((SELECT $2->'loads') ? (summary).strategy) IS TRUE AS real_load,"
		"  CASE WHEN count(*) OVER (PARTITION BY home, (summary).workload, (summary).baseline, baseline_strategy,"
		"                           (summary).workers, (summary).label) > 1 THEN (summary).candidate END AS namesake,"
		"  CASE WHEN min(home) OVER () = max(home) OVER () THEN (summary).workload"
		"       ELSE btrim(regexp_replace((summary).workload, 'loops_per_us=[0-9]+ ?', '')) END AS study,"
		"  (SELECT jsonb_agg(w) FROM ("
		"     SELECT *, %s._spinstress_weakens(w.kind, w.runs, c.runs) AS weakens"
		"     FROM jsonb_to_recordset(c.warnings) w(kind text, runs bigint, example text) LIMIT %d) w) AS warnings "
		"FROM %s c "
		"ORDER BY (SELECT jsonb_object_agg(key, (value->'place')::int) FROM jsonb_each($2->'machines'))->home, home,"
		"  real_load, length((summary).workload), workload, baseline, baseline_strategy, workers,"
		"  NOT is_baseline, candidate, id "
		"LIMIT %d";
	Answer answer = Ask(input, psprintf(sql, schema, MAX_WARNING_KINDS, CellsCall(schema), MAX_CELLS + 1));
	JsonbValue about;

	JsonbToJsonbValue(json, &about);
	while (NextRow(&answer))
		ReadCell(findings, &answer, &about);
	SPI_freetuptable(answer.table);

	if (findings->cells == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are no trials to report on"),
				errhint("Call spinstress_report() without an argument to run the standard suite."));
}

/* The baseline comes first among the cells that it serves. */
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

		CHECK_FOR_INTERRUPTS();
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

		CHECK_FOR_INTERRUPTS();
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

/* A finalist is tied if no case shows it to be faster or slower than the recommended one. */
static void
ReadTies(Findings *findings, QueryInput input, const char *schema)
{
	Answer answer;
	ListCell *each;

	input.count--;
	AddParameter(&input, TEXTOID, CStringGetTextDatum(findings->recommended->key), false);
	answer = Ask(&input, psprintf("SELECT (summary).label FROM %s GROUP BY 1 "
								  "HAVING bool_and(((summary).verdict IN ('equivalent', 'inconclusive')) IS TRUE)",
								  CellsCall(schema)));
	while (NextRow(&answer))
	{
		const char *key = RawText(&answer, "label");

		foreach (each, findings->contenders)
			((Contender *) lfirst(each))->tied |= SameText(((Contender *) lfirst(each))->key, key);
	}
}

/* about.c says what "about" may hold. */
Findings *
GatherFindings(const char *schema, Trials trials, Jsonb *about)
{
	Findings *findings = palloc0(sizeof(Findings));
	QueryInput input = {0};

	schema = quote_identifier(schema);
	AddParameter(&input, trials.type, trials.array, false);
	AddParameter(&input, JSONBOID, JsonbPGetDatum(about), false);
	AddParameter(&input, TEXTOID, 0, true);

	BeginQueries();
	if (trials.count > MAX_CELLS)
		CountCellsFirst(&input);
	ReadCells(findings, &input, schema, about);
	ReadAbout(findings, schema, about);
	NameStudies(findings);
	ChooseFocus(findings);
	WeighVerdicts(findings);

	if (findings->tuning)
		findings->recommended = ChooseRecommended(findings);
	if (findings->recommended)
		ReadTies(findings, input, schema);
	findings->rivals = ListRivals(findings);
	SPI_finish();
	return findings;
}

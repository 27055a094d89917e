/*-------------------------------------------------------------------------
 *
 * findings.c
 *	  Fetches the statistics of some trials from SQL.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type_d.h"
#include "utils/builtins.h"

#include "experiment/design.h"
#include "report/findings.h"
#include "report/query.h"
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
	Answer answer = Ask(
		input, "SELECT count(*) FROM (SELECT DISTINCT (t).machine, (t).workload, (t).workers,"
			   "  (t).candidate, (t).label, (t).strategy FROM (SELECT unnest($1)) trial(t)) cell");

	(void) NextRow(&answer);
	CheckLimit(CountOf(&answer, "count"), MAX_CELLS, CELLS_NOUN);
}

/* The cells of a machine come one after another. */
static Machine *
FindMachine(Findings *findings, const Answer *row)
{
	Machine new = {list_length(findings->machines) + 1, .key = RawText(row, "machine_key")};

	if (findings->machines && SameText(((Machine *) llast(findings->machines))->key, new.key))
		return llast(findings->machines);
	return AddCopy(&findings->machines, &new, sizeof(new), MAX_NAMES, "machines");
}

static Study *
FindStudy(Findings *findings, const Answer *row)
{
	Study new = {
		.number = list_length(findings->studies) + 1,
		.workload = TextOf(row, "study"),
		.baseline_label = TextOf(row, "baseline"),
		.baseline_strategy = TextOf(row, "baseline_strategy"),
		.real_load = FlagOf(row, "real_load"),
	};

	foreach_ptr (Study, study, findings->studies)
		if (SameText(study->workload, new.workload) &&
			SameText(study->baseline_label, new.baseline_label) &&
			SameText(study->baseline_strategy, new.baseline_strategy))
			return study;
	return AddCopy(&findings->studies, &new, sizeof(new), MAX_NAMES, "workloads");
}

static Candidate *
FindCandidate(Findings *findings, const Answer *row)
{
	Candidate new = {list_length(findings->candidates) + 1, .key = RawText(row, "label"),
					 .ordinal = CountOf(row, "ordinal")};

	foreach_ptr (Candidate, candidate, findings->candidates)
		if (candidate->ordinal == new.ordinal && SameText(candidate->key, new.key))
			return candidate;
	if (SameText(new.key, RawText(row, "strategy")) && PresetOf(new.key))
		new.phrase = PresetOf(new.key)->phrase;
	return AddCopy(&findings->candidates, &new, sizeof(new), MAX_NAMES, "labels");
}

static void
ReadWarnings(StudyCell *cell, const Answer *row)
{
	Jsonb *warnings = DatumGetJsonbP(DatumOf(row, "warnings").value);

	for (int i = 0; i < (int) Min(JB_ROOT_COUNT(warnings), MAX_WARNING_KINDS); i++)
	{
		const JsonbValue *object = getIthJsonbValueFromContainer(&warnings->root, i);
		RunWarning warning = {TextMember(object, "kind", KIND_WIDTH),
							  TextMember(object, "example", EXAMPLE_WIDTH),
							  (int64) NumberMember(object, "runs")};

		warning.effect = EffectOfWarning(warning.kind);
		warning.weakens = WeakensVerdict(warning.kind, warning.runs, cell->runs);
		cell->candidate->broken |= warning.effect == EFFECT_VOIDS;
		if (warning.effect == EFFECT_CROWDED)
			cell->crowded = true;
		else
			(void) AddCopy(&cell->warnings, &warning, sizeof(warning), MAX_WARNING_KINDS,
						   "kinds of warning");
	}
}

static void
ReadCell(Findings *findings, const Answer *row, const JsonbValue *about)
{
	StudyCell new = {
		.number = list_length(findings->cells) + 1,
		.machine = FindMachine(findings, row),
		.study = FindStudy(findings, row),
		.candidate = FindCandidate(findings, row),
		.strategy = TextOf(row, "strategy"),
		.ran_on = RawText(row, "machine"),
		.workers = (int) NumberOf(row, "workers"),
		.ordinal = CountOf(row, "candidate"),
		.runs = CountOf(row, "runs"),
		.n = CountOf(row, "n"),
		.pairs = CountOf(row, "pairs"),
		.wins = CountOf(row, "wins"),
		.ops_per_s = NumberOf(row, "ops_per_s"),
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
		.wait_max = NumberOf(row, "wait_max_ns"),
		.speedup = NumberOf(row, "speedup"),
		.ci_low = NumberOf(row, "ci_low"),
		.ci_high = NumberOf(row, "ci_high"),
		.pairs_lacking = NumberOf(row, "pairs_lacking"),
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
		cell->base = cell;
	else
		cell->candidate->cells = lappend(cell->candidate->cells, cell);
	cell->study->cells = lappend(cell->study->cells, cell);
	cell->candidate->broken |= fabs(NumberOf(row, "lost_updates")) > 0;
	ReadWarnings(cell, row);
	ReadFigures(cell, RawText(row, "workload"), about);
	if (!DatumOf(row, "as_json").isnull)
		findings->summary = lappend(findings->summary, RawText(row, "as_json"));
}

/*
 * The call that gives the cells of $1, against the baseline that $3 names.  It
 * goes by the version and not by what functions exist, since another role may
 * have made one with the newer name.
 */
static char *
CellsCall(const char *schema)
{
	Answer answer =
		Ask(&(QueryInput){0},
			"SELECT FROM pg_extension WHERE extname = 'spinstress' AND extversion = '1.1'");
	bool old = NextRow(&answer);

	return psprintf("%s.%s($1, $3, %g::float8, %g::float8, true)%s", schema,
					old ? "_spinstress_cells" : "_spinstress_judge_cells", DEFAULT_MARGIN,
					DEFAULT_ALPHA, old ? ", (SELECT NULL::float8) lack(pairs_lacking)" : "");
}

/*
 * Machines calibrate busy work differently, so loops_per_us alone does not keep their
 * studies apart.
 */
static void
ReadCells(Findings *findings, QueryInput *input, const char *schema, Jsonb *json)
{
	static const char sql[] =
		"SELECT *, strategy = 'pgbench' OR starts_with(workload, 'pgbench ') IS TRUE AS real_load,"
		"  1000 * extract(epoch FROM shortest) AS shortest_ms,"
		"  1000 * extract(epoch FROM longest) AS longest_ms,"
		"  CASE WHEN count(*) OVER (PARTITION BY machine_key, workload, baseline,"
		"                           baseline_strategy, workers, label) > 1"
		"       THEN candidate END AS ordinal,"
		"  CASE WHEN min(machine_key) OVER () = max(machine_key) OVER () THEN workload"
		"       ELSE btrim(regexp_replace(workload, 'loops_per_us=[0-9]+ ?', '')) END AS study "
		"FROM (SELECT (summary).*, id, baseline_strategy, is_baseline, no_verdict, pipeline,"
		"        runs, warnings, fairness_q1, longest_wait, longest_wait_q3, wait_verdict,"
		"        seed, seconds, shortest, longest, pairs_lacking,"
		"        CASE WHEN $2 ? 'verdicts' THEN to_json(summary) END AS as_json,"
		"        coalesce(CASE WHEN (summary).baseline IS NULL THEN (summary).machine"
		"                      ELSE (summary).baseline_machine END, '') AS machine_key"
		"      FROM %s) cell "
		"ORDER BY (SELECT jsonb_object_agg(key, (value->'place')::int)"
		"          FROM jsonb_each($2->'machines'))->machine_key, machine_key,"
		"  real_load DESC, length(workload), workload, baseline, baseline_strategy, workers,"
		"  NOT is_baseline, candidate, id "
		"LIMIT %d";
	Answer answer = Ask(input, psprintf(sql, CellsCall(schema), MAX_CELLS + 1));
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

/* A finalist is tied if no case shows it to be faster or slower than the recommended one. */
static void
ReadTies(Findings *findings, QueryInput input, const char *schema)
{
	static const char sql[] =
		"SELECT (summary).label FROM %s GROUP BY 1 "
		"HAVING bool_and(((summary).verdict IN ('equivalent', 'inconclusive')) IS TRUE)";
	Answer answer;

	input.count--;
	AddParameter(&input, TEXTOID, CStringGetTextDatum(findings->recommended->key), false);
	answer = Ask(&input, psprintf(sql, CellsCall(schema)));
	while (NextRow(&answer))
	{
		const char *key = RawText(&answer, "label");

		foreach_ptr (Candidate, candidate, findings->candidates)
			candidate->tied |= SameText(candidate->key, key);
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
	WeighVerdicts(findings);
	GiveNames(findings);
	RankCandidates(findings);
	if (findings->recommended)
		ReadTies(findings, input, schema);
	SPI_finish();
	return findings;
}

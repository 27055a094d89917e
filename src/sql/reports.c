/*-------------------------------------------------------------------------
 *
 * reports.c
 *	  The SQL functions that take trials or costs, and say what they show.
 *
 * Any role may call these, with rows of any type.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "report/model/findings.h"
#include "report/model/gather.h"
#include "report/model/ranking.h"
#include "report/model/record.h"
#include "report/model/waits.h"
#include "report/render/document.h"
#include "report/sections/brief.h"
#include "report/sections/lockstat.h"
#include "report/sections/notices.h"
#include "report/sections/phrases.h"
#include "report/sections/report.h"
#include "report/sections/waits.h"
#include "shared/rows.h"
#include "sql/arguments.h"
#include "sql/trial_rows.h"

PG_FUNCTION_INFO_V1(spinstress_verdict);
PG_FUNCTION_INFO_V1(spinstress_summary);
PG_FUNCTION_INFO_V1(spinstress_rank_finalists);
PG_FUNCTION_INFO_V1(spinstress_brief);
PG_FUNCTION_INFO_V1(spinstress_report);
PG_FUNCTION_INFO_V1(spinstress_render);
PG_FUNCTION_INFO_V1(spinstress_render_locks);
PG_FUNCTION_INFO_V1(spinstress_describe_waits);

/* Add the columns of spinstress_verdict(). */
static void
PutJudgement(StressRow *row, const Judgement *test)
{
	PutFloat(row, test->speedup);
	PutFloat(row, test->low);
	PutFloat(row, test->high);
	PutFloat(row, test->p_value);
	PutDatum(row, Int32GetDatum(test->wins), test->verdict != VERDICT_NONE);
	PutDatum(row, Int32GetDatum(test->pairs), test->verdict != VERDICT_NONE);
	PutText(row, VerdictName(test->verdict));
}

/* Fetch an array of timings, which SQL calls costs, and return how many there are. */
static int
CostsArg(FunctionCallInfo fcinfo, int n, double **costs)
{
	ArrayType *array = PG_ARGISNULL(n) ? NULL : PG_GETARG_ARRAYTYPE_P(n);
	ArrayIterator iterator;
	NullableDatum cost;

	if (array == NULL || ARR_NDIM(array) != 1)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a and b must be one-dimensional arrays, neither null nor empty"),
				errhint("Give one cost for each round in each."));

	iterator = array_create_iterator(array, 0, NULL);
	while (array_iterate(iterator, &cost.value, &cost.isnull))
		if (cost.isnull ||
			!(DatumGetFloat8(cost.value) > 0 && isfinite(DatumGetFloat8(cost.value))))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("costs must be positive and finite, not %s",
						   cost.isnull ? "NULL" : float8out_internal(DatumGetFloat8(cost.value))),
					errhint("Leave out both costs of a round that has no result."));
	*costs = (double *) ARR_DATA_PTR(array);
	return ARR_DIMS(array)[0];
}

/* spinstress_verdict(a, b, margin, alpha) judges paired costs. */
Datum
spinstress_verdict(PG_FUNCTION_ARGS)
{
	double margin = MarginArg(fcinfo, 2);
	double alpha = AlphaArg(fcinfo, 3);
	double *a, *b;
	int pairs = CostsArg(fcinfo, 0, &a);
	int others = CostsArg(fcinfo, 1, &b);
	double *ratios = palloc(pairs * sizeof(double));
	StressRow row = {0};
	Judgement test;

	if (pairs != others)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a has %d costs but b has %d", pairs, others),
				errhint("Costs are compared in pairs. Give one for each round in each."));
	for (int i = 0; i < pairs; i++)
		ratios[i] = float8_div(a[i], b[i]);
	test = SignTest(ratios, pairs, margin, alpha);
	PutJudgement(&row, &test);
	return SingleRow(fcinfo, &row);
}

/* Add the columns of spinstress_summary_row. */
static void
PutSummary(StressRow *row, const Summary *summary)
{
	const Trial *first = &summary->first;
	const double figures[] = {
		summary->mean,	   summary->stddev,	   summary->median,	 summary->q1,	  summary->q3,
		summary->best,	   summary->ops_per_s, summary->spins,	 summary->sleeps, summary->switches,
		summary->fairness, summary->wait_p999, summary->wait_max};

	PutText(row, first->workload);
	PutInt(row, (int) first->workers);
	PutDatum(row, Int32GetDatum((int) fmax(first->candidate, PG_INT32_MIN)),
			 !isnan(first->candidate));
	PutText(row, first->label);
	PutText(row, first->strategy);
	PutInt(row, (int) summary->n);
	for (size_t i = 0; i < lengthof(figures); i++)
		PutFloat(row, figures[i]);
	PutCount(row, (int64) fmax(fmin(summary->lost_updates, 0x1p62), -0x1p62),
			 !isnan(summary->lost_updates));
	PutJudgement(row, &summary->test);
	PutText(row, first->baseline ? first->baseline->label : NULL);
	PutText(row, first->baseline && *HostOf(first) ? HostOf(first) : NULL);
	PutText(row, *first->machine ? first->machine : NULL);
}

/*
 * spinstress_summary(trials, baseline, margin, alpha) returns a row for each candidate in each
 * case.  spinstress_sweep() and spinstress_compare() call it, and so get its notices.
 */
Datum
spinstress_summary(PG_FUNCTION_ARGS)
{
	Trials trials = TrialsArg(fcinfo, 0);
	const char *baseline = PG_ARGISNULL(1) ? NULL : TextArg(fcinfo, 1, "baseline");
	double margin = MarginArg(fcinfo, 2);
	double alpha = AlphaArg(fcinfo, 3);
	List *summaries = Summarise(trials, baseline, margin, alpha, false);
	StressRow row = {0};

	RequireLabel(summaries, baseline);
	RaiseNotices(summaries, trials.kinds, alpha);
	RaiseCostNotices(summaries);
	BeginRows(fcinfo);
	foreach_ptr (Summary, summary, summaries)
	{
		PutSummary(&row, summary);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

/* _spinstress_finalists(trials) returns the rows of spinstress_tune(), and raises its notices. */
Datum
spinstress_rank_finalists(PG_FUNCTION_ARGS)
{
	const Findings *findings = GatherFindings(TrialsArg(fcinfo, 0), NULL, true);
	Candidate *chosen = ChosenCandidate(findings);
	List *ranked = list_delete_ptr(list_copy(findings->candidates), chosen);
	StressRow row = {0};

	RaiseNotices(findings->results, findings->kinds, DEFAULT_ALPHA);
	ereport(NOTICE, errmsg("%s", RecommendationText(findings)));
	BeginRows(fcinfo);
	if (chosen)
		ranked = lcons(chosen, ranked);
	foreach_ptr (Candidate, candidate, ranked)
		foreach_ptr (CaseResult, result, findings->results)
		{
			if (result->candidate != candidate)
				continue;
			PutInt(&row, foreach_current_index(candidate) + 1);
			PutText(&row, candidate->key);
			PutDatum(&row, BoolGetDatum(candidate == chosen), true);
			PutText(&row, result->summary.first.workload);
			PutInt(&row, result->workers);
			PutFloat(&row, result->test.speedup);
			PutFloat(&row, result->test.low);
			PutFloat(&row, result->test.high);
			PutText(&row, VerdictName(result->summary.test.verdict));
			PutFloat(&row, result->summary.fairness);
			PutFloat(&row, result->summary.wait_max);
			EmitRow(fcinfo, &row);
		}
	return (Datum) 0;
}

Datum
spinstress_brief(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(WriteBrief(GatherFindings(TrialsArg(fcinfo, 0), NULL, false)));
}

Datum
spinstress_report(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(WriteReport(GatherFindings(TrialsArg(fcinfo, 0), NULL, false)).text);
}

/*
 * _spinstress_render(trials, record) returns the brief, the report, the page, the rows of the
 * summary, and a recommended candidate.  That is what a search has chosen, or else the subject
 * of a mail if it is faster under pgbench.  report/model/record.h says what the record may hold.
 */
Datum
spinstress_render(PG_FUNCTION_ARGS)
{
	const Json *record = PG_ARGISNULL(1) ? NULL : JsonOf(PG_GETARG_JSONB_P(1));
	const Findings *findings =
		GatherFindings(TrialsArg(fcinfo, 0), record, NumberOf(record, "tuning") > 0);
	const Candidate *chosen =
		findings->tuning ? ChosenCandidate(findings) : ProvenSubject(findings);
	Report report = WriteReport(findings);
	StressRow row = {0};
	Oid type = get_element_type(TupleDescAttr(ResultColumns(fcinfo), 3)->atttypid);
	TupleDesc columns = lookup_rowtype_tupdesc_copy(type, -1);
	ArrayBuildState *verdicts = initArrayResult(type, CurrentMemoryContext, false);

	foreach_ptr (CaseResult, result, findings->results)
	{
		PutSummary(&row, &result->summary);
		accumArrayResult(verdicts, FormRow(columns, &row), false, type, CurrentMemoryContext);
	}

	PutText(&row, WriteBrief(findings));
	PutText(&row, report.text);
	PutText(&row, report.page);
	PutDatum(&row, makeArrayResult(verdicts, CurrentMemoryContext), true);
	PutText(&row, chosen ? chosen->key : NULL);
	return SingleRow(fcinfo, &row);
}

/* _spinstress_render_locks(census) returns the text and the page of "spinstress lockstat". */
Datum
spinstress_render_locks(PG_FUNCTION_ARGS)
{
	Report report = WriteLockstat(JsonOf(PG_GETARG_JSONB_P(0)));
	StressRow row = {0};

	PutText(&row, report.text);
	PutText(&row, report.page);
	return SingleRow(fcinfo, &row);
}

/*
 * _spinstress_describe_waits(waits, kind) puts one item of a record's waits into a sentence, and
 * says whether they are negligible.  The command asks this before there is a report.
 */
Datum
spinstress_describe_waits(PG_FUNCTION_ARGS)
{
	const Json *waits = JsonOf(PG_GETARG_JSONB_P(0));
	bool lwlock = strcmp(TextArg(fcinfo, 1, "kind"), "lwlock") == 0;
	StressRow row = {0};

	PutText(&row, WaitsText(waits, lwlock ? LOCK_KIND_LWLOCK : LOCK_KIND_SPINLOCK));
	PutDatum(&row, BoolGetDatum(WaitsAreNegligible(waits, false)), true);
	return SingleRow(fcinfo, &row);
}

/*-------------------------------------------------------------------------
 *
 * reports.c
 *	  The SQL functions that take trials, and say what they show.
 *
 * Any role may call these, with rows of any type.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "report/query.h"
#include "report/report.h"
#include "report/words.h"
#include "sql/arguments.h"
#include "sql/rows.h"
#include "sql/trial_rows.h"

PG_FUNCTION_INFO_V1(spinstress_checked);
PG_FUNCTION_INFO_V1(spinstress_summary);
PG_FUNCTION_INFO_V1(spinstress_brief);
PG_FUNCTION_INFO_V1(spinstress_report);
PG_FUNCTION_INFO_V1(spinstress_recommendation);
PG_FUNCTION_INFO_V1(spinstress_finalists);
PG_FUNCTION_INFO_V1(spinstress_document);

#define AFTER_SEARCH "{\"tuning\": true}"

Datum
spinstress_checked(PG_FUNCTION_ARGS)
{
	return TrialsArg(fcinfo, 0).array;
}

/* spinstress_summary(trials, baseline, margin, alpha) */
Datum
spinstress_summary(PG_FUNCTION_ARGS)
{
	static const Oid types[] = {InvalidOid, TEXTOID, FLOAT8OID, FLOAT8OID};
	Trials trials = TrialsArg(fcinfo, 0);
	QueryInput input = {0};
	Answer answer;

	AddParameter(&input, trials.type, trials.array, false);
	for (int n = 1; n < (int) lengthof(types); n++)
		AddParameter(&input, types[n], PG_GETARG_DATUM(n), PG_ARGISNULL(n));

	BeginRows(fcinfo);
	BeginQueries();
	answer = Ask(&input, psprintf("SELECT * FROM %s._spinstress_summary($1, $2, $3, $4)",
								  quote_identifier(SchemaOf(fcinfo))));
	while (NextRow(&answer))
		tuplestore_puttuple(((ReturnSetInfo *) fcinfo->resultinfo)->setResult,
							answer.table->vals[answer.row]);
	SPI_finish();
	return (Datum) 0;
}

static Findings *
FindingsArg(FunctionCallInfo fcinfo, const char *about)
{
	return GatherFindings(SchemaOf(fcinfo), TrialsArg(fcinfo, 0),
						  DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(about))));
}

Datum
spinstress_brief(PG_FUNCTION_ARGS)
{
	List *further_notes;
	DocumentSection *brief = BuildBrief(FindingsArg(fcinfo, "{}"), &further_notes);

	return CStringGetTextDatum(DocumentText(list_make1(brief)));
}

Datum
spinstress_report(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(DocumentText(BuildReport(FindingsArg(fcinfo, "{}"))));
}

/* The headline of a search, with the price of the finalist that it names, and the notes. */
static char *
OutcomeText(const Findings *findings)
{
	const Candidate *lead = findings->lead;
	List *sentences = lcons(Headline(findings, lead ? lead->cells : NIL),
							lead ? ListPrices(findings, lead) : NIL);

	return Joined(list_concat(sentences, ListNotes(findings)), " ");
}

Datum
spinstress_recommendation(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(OutcomeText(FindingsArg(fcinfo, AFTER_SEARCH)));
}

/* _spinstress_finalists(trials) returns rank, label and recommended, the chosen one first. */
Datum
spinstress_finalists(PG_FUNCTION_ARGS)
{
	const Findings *findings = FindingsArg(fcinfo, AFTER_SEARCH);
	Candidate *chosen = ChosenCandidate(findings);
	List *ranked = list_delete_ptr(list_copy(findings->candidates), chosen);
	StressRow row = {0};

	ereport(NOTICE, errmsg("%s", OutcomeText(findings)));
	BeginRows(fcinfo);
	foreach_ptr (Candidate, candidate, chosen ? lcons(chosen, ranked) : ranked)
	{
		PutInt(&row, foreach_current_index(candidate) + 1);
		PutText(&row, candidate->key);
		PutDatum(&row, BoolGetDatum(candidate == chosen), true);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

/*
 * _spinstress_render(trials, about) returns the brief, the report, the page's JSON, the
 * rows of the summary, and what a search has chosen.  The SQL of version 1.1 lacks the last two.
 */
Datum
spinstress_document(PG_FUNCTION_ARGS)
{
	const Findings *findings =
		PG_ARGISNULL(1) ?
			FindingsArg(fcinfo, "{}") :
			GatherFindings(SchemaOf(fcinfo), TrialsArg(fcinfo, 0), PG_GETARG_JSONB_P(1));
	List *sections = BuildReport(findings);
	StressRow row = {0};

	PutText(&row, DocumentText(list_make1(linitial(sections))));
	PutText(&row, DocumentText(sections));
	PutText(&row, DocumentJson(sections));
	if (ResultColumns(fcinfo)->natts > row.count)
	{
		const Candidate *chosen = findings->tuning ? ChosenCandidate(findings) : NULL;

		PutText(&row, psprintf("[%s]", Joined(findings->summary, ",")));
		PutText(&row, chosen ? chosen->key : NULL);
	}
	return SingleRow(fcinfo, &row);
}

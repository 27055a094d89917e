/*-------------------------------------------------------------------------
 *
 * trial_rows.c
 *	  Makes checked trials of rows of any type.
 *
 * Columns are found by name.  One of another type goes through its text form,
 * never through a cast: the owner of a type can give it casts, which would run
 * with our caller's rights.  to_jsonb() is ruled out too, since it uses them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "experiment/design.h"
#include "port/compat.h"
#include "report/query.h"
#include "sql/trial_rows.h"

/*
 * A baseline's names are copied to every trial that is compared with it.  Those
 * copies may take so many times the size of the trials, and so many bytes more.
 */
#define COPIES_FACTOR 10
#define COPIES_ALLOWANCE (16.0 * 1024 * 1024)

/* And a report repeats a name in many sentences. */
#define LONGEST_NAME 65536

static void
RequireColumns(bool present)
{
	if (!present)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("each trial must be a row with strategy, workers and ns_per_op"),
				errhint("Pass array_agg(t), where t has the columns of spinstress_trials() or spinstress_run()."));
}

static Datum
ConvertValue(Datum value, Oid from, Oid to)
{
	Oid output;
	Oid input;
	Oid parameter;
	bool is_varlena;

	if (from == to)
		return value;
	getTypeOutputInfo(from, &output, &is_varlena);
	getTypeInputInfo(to, &input, &parameter);
	return OidInputFunctionCall(input, OidOutputFunctionCall(output, value), parameter, -1);
}

/* The rows of one array need not all have the same columns. */
static Datum
ConvertRow(HeapTupleHeader header, TupleDesc to)
{
	HeapTupleData row = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc from =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	Datum *values = palloc0(to->natts * sizeof(Datum));
	bool *nulls = palloc(to->natts * sizeof(bool));

	RequireColumns(SPI_fnumber(from, "ns_per_op") > 0);
	for (int i = 0; i < to->natts; i++)
	{
		int source = SPI_fnumber(from, NameStr(TupleDescAttr(to, i)->attname));

		nulls[i] = true;
		if (source > 0)
			values[i] = heap_getattr(&row, source, from, &nulls[i]);
		if (!nulls[i])
			values[i] = ConvertValue(values[i], SPI_gettypeid(from, source),
									 TupleDescAttr(to, i)->atttypid);
	}
	ReleaseTupleDesc(from);
	return HeapTupleGetDatum(heap_form_tuple(to, values, nulls));
}

static ArrayType *
ConvertRows(ArrayType *rows, Oid type)
{
	TupleDesc columns = lookup_rowtype_tupdesc_copy(type, -1);
	ArrayIterator iterator = array_create_iterator(rows, 0, NULL);
	ArrayBuildState *trials = initArrayResult(type, CurrentMemoryContext, true);
	MemoryContext row_context =
		AllocSetContextCreate(CurrentMemoryContext, "spinstress row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(row_context);
	bool are_rows = type_is_rowtype(ARR_ELEMTYPE(rows));
	Datum row;
	bool isnull;

	while (array_iterate(iterator, &row, &isnull))
	{
		CHECK_FOR_INTERRUPTS();
		RequireColumns(are_rows && !isnull);
		accumArrayResult(trials, ConvertRow(DatumGetHeapTupleHeader(row), columns), false, type,
						 caller_context);
		MemoryContextReset(row_context);
	}
	MemoryContextSwitchTo(caller_context);
	return DatumGetArrayTypeP(makeArrayResult(trials, caller_context));
}

/*
 * Rows of a table that was made for trials can pass for spinstress_trial, which
 * saves a copy of what may be a million.  We only ever take their columns, and
 * the server does that by the type that each row itself names.
 */
static bool
HasSameColumns(Oid type, Oid trial_type)
{
	TupleDesc own =
		get_typtype(type) == TYPTYPE_COMPOSITE ? lookup_rowtype_tupdesc_copy(type, -1) : NULL;
	TupleDesc wanted = lookup_rowtype_tupdesc_copy(trial_type, -1);
	bool same = own && own->natts == wanted->natts;

	for (int n = 1; same && n <= wanted->natts; n++)
		same = SPI_fnumber(own, SPI_fname(wanted, n)) == n &&
			   SPI_gettypeid(own, n) == SPI_gettypeid(wanted, n);
	return same;
}

/* A JSON object stands for a row with its keys. */
static ArrayType *
ConvertObjects(ArrayType *objects, Oid type)
{
	QueryInput input = {0};
	ArrayType *trials;
	Answer answer;

	AddParameter(&input, get_array_type(ARR_ELEMTYPE(objects)), PointerGetDatum(objects), false);
	AddParameter(&input, type, 0, true);
	BeginQueries();
	answer =
		Ask(&input,
			"SELECT ARRAY(SELECT jsonb_populate_record($2, j::jsonb) FROM unnest($1) j) AS trials");
	(void) NextRow(&answer);
	trials = DatumGetArrayTypePCopy(DatumOf(&answer, "trials").value);
	SPI_finish();
	return trials;
}

/* Returns the length of its longest name. */
static Size
CheckTrial(HeapTupleHeader trial)
{
	static const char *const names[] = {"strategy", "label", "workload", "machine"};
	const char *shown = "strategy";
	Size longest = 0;
	Datum value;
	bool isnull;

	(void) GetAttributeByName(trial, "workers", &isnull);
	RequireColumns(!isnull);

	for (size_t i = 0; i < lengthof(names); i++)
	{
		value = GetAttributeByName(trial, names[i], &isnull);
		RequireColumns(!isnull || i > 0);
		if (isnull)
			continue;
		longest = Max(longest, toast_raw_datum_size(value) - VARHDRSZ);
		if (strcmp(names[i], "label") == 0)
			shown = names[i];
	}

	value = GetAttributeByName(trial, "ns_per_op", &isnull);
	if (!isnull && !(DatumGetFloat8(value) > 0 && isfinite(DatumGetFloat8(value))))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("costs must be positive and finite, but a run of \"%s\" has ns_per_op = %s",
					   TextDatumGetCString(GetAttributeByName(trial, shown, &isnull)),
					   float8out_internal(DatumGetFloat8(value))),
				errhint("Leave the run out, or set its ns_per_op to NULL."));
	return longest;
}

static void
CheckTrials(ArrayType *trials, int count)
{
	ArrayIterator iterator = array_create_iterator(trials, 0, NULL);
	double limit =
		fmin(floor((COPIES_FACTOR * (double) VARSIZE(trials) + COPIES_ALLOWANCE) / Max(count, 1)),
			 LONGEST_NAME);
	Datum trial;
	bool isnull;

	while (array_iterate(iterator, &trial, &isnull))
	{
		CHECK_FOR_INTERRUPTS();
		RequireColumns(!isnull);
		if ((double) CheckTrial(DatumGetHeapTupleHeader(trial)) > limit)
			ereport(ERROR,
					errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("a strategy, label, workload or machine is too long: with these trials, the limit is %.0f bytes", limit),
					errhint("Shorten it, or take fewer trials at a time."));
	}
}

/* An array of any row type, as spinstress_trial[].  NULL gives an empty one. */
Trials
TrialsArg(FunctionCallInfo fcinfo, int n)
{
	Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("spinstress_trial"),
							   ObjectIdGetDatum(get_func_namespace(fcinfo->flinfo->fn_oid)));
	ArrayType *trials = PG_ARGISNULL(n) ? construct_empty_array(type) : PG_GETARG_ARRAYTYPE_P(n);
	int count = ArrayGetNItems(ARR_NDIM(trials), ARR_DIMS(trials));

	if (count > MAX_RUNS)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are %d trials, and the limit is %d", count, MAX_RUNS),
				errhint("Summarise them in parts, such as one workload at a time."));

	if (ARR_ELEMTYPE(trials) == JSONOID || ARR_ELEMTYPE(trials) == JSONBOID)
		trials = ConvertObjects(trials, type);
	else if (!HasSameColumns(ARR_ELEMTYPE(trials), type))
		trials = ConvertRows(trials, type);
	CheckTrials(trials, count);
	return (Trials){get_array_type(type), PointerGetDatum(trials), count};
}

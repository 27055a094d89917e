/*-------------------------------------------------------------------------
 *
 * rows.c
 *	  Building result rows column by column, and returning them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "port/clock.h"
#include "port/compat.h"
#include "shared/rows.h"

/* Add a column, which is NULL if it is not known. */
void
PutDatum(StressRow *row, Datum value, bool known)
{
	Assert(row->count < MAX_COLUMNS);
	row->values[row->count] = value;
	row->nulls[row->count++] = !known;
}

void
PutInt(StressRow *row, int value)
{
	PutDatum(row, Int32GetDatum(value), true);
}

void
PutCount(StressRow *row, int64 value, bool known)
{
	PutDatum(row, Int64GetDatum(value), known);
}

/* Add a number, which is NULL for NaN and infinity. */
void
PutFloat(StressRow *row, double value)
{
	PutDatum(row, Float8GetDatum(value), isfinite(value));
}

void
PutText(StressRow *row, const char *value)
{
	PutDatum(row, value ? CStringGetTextDatum(value) : 0, value != NULL);
}

/* Add nanoseconds, as an interval. */
void
PutDuration(StressRow *row, int64 ns)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = ns / NS_PER_USEC;
	PutDatum(row, IntervalPGetDatum(interval), true);
}

/* Return a list of strings as text[]. */
Datum
TextsDatum(const List *values)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);

	foreach_ptr (const char, value, values)
		accumArrayResult(array, CStringGetTextDatum(value), false, TEXTOID, CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

void
PutTexts(StressRow *row, const List *values)
{
	PutDatum(row, TextsDatum(values), true);
}

TupleDesc
ResultColumns(FunctionCallInfo fcinfo)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return columns;
}

/* Raise the error for SQL definitions that are older than this library. */
void
AskForUpdate(void)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("this database's spinstress needs \"ALTER EXTENSION spinstress UPDATE\""),
			errhint("The library is of a newer version. Run that command as a superuser."));
}

static void
CheckColumns(TupleDesc columns, const StressRow *row)
{
	if (columns->natts != row->count)
		AskForUpdate();
}

/* Return a row as a value of a composite type, and empty it for the next. */
Datum
FormRow(TupleDesc columns, StressRow *row)
{
	CheckColumns(columns, row);
	row->count = 0;
	return HeapTupleGetDatum(heap_form_tuple(columns, row->values, row->nulls));
}

/* Make the return value of a function that gives one row. */
Datum
SingleRow(FunctionCallInfo fcinfo, StressRow *row)
{
	return FormRow(BlessTupleDesc(ResultColumns(fcinfo)), row);
}

/* Prepare to return a set.  InitMaterializedSRF() is missing from version 14. */
void
BeginRows(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext caller_context;

	if (set == NULL || !IsA(set, ReturnSetInfo) || !(set->allowedModes & SFRM_Materialize))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"));

	caller_context = MemoryContextSwitchTo(set->econtext->ecxt_per_query_memory);
	set->returnMode = SFRM_Materialize;
	set->setDesc = ResultColumns(fcinfo);
	set->setResult =
		tuplestore_begin_heap(set->allowedModes & SFRM_Materialize_Random, false, work_mem);
	MemoryContextSwitchTo(caller_context);
}

/* Put a row of the set's type into some other store, and empty it for the next. */
void
StoreRow(FunctionCallInfo fcinfo, StressRow *row, Tuplestorestate *store)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;

	CheckColumns(set->setDesc, row);
	tuplestore_putvalues(store, set->setDesc, row->values, row->nulls);
	row->count = 0;
}

/* Add a row to the set, and empty it for the next. */
void
EmitRow(FunctionCallInfo fcinfo, StressRow *row)
{
	CHECK_FOR_INTERRUPTS();
	StoreRow(fcinfo, row, ((ReturnSetInfo *) fcinfo->resultinfo)->setResult);
}

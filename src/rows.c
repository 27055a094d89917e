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
#include "utils/tuplestore.h"

#include "rows.h"

/* What is not known is NULL. */
void
PutDatum(Row *row, Datum value, bool known)
{
	Assert(row->count < MAX_COLUMNS);
	row->values[row->count] = value;
	row->nulls[row->count++] = !known;
}

void
PutInt(Row *row, int value)
{
	PutDatum(row, Int32GetDatum(value), true);
}

void
PutCount(Row *row, int64 value, bool known)
{
	PutDatum(row, Int64GetDatum(value), known);
}

/* NaN is NULL. */
void
PutFloat(Row *row, double value)
{
	PutDatum(row, Float8GetDatum(value), !isnan(value));
}

void
PutText(Row *row, const char *value)
{
	PutDatum(row, value ? CStringGetTextDatum(value) : 0, value != NULL);
}

/* A list of strings, as text[]. */
void
PutTexts(Row *row, const List *values)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, values)
		accumArrayResult(array, CStringGetTextDatum(lfirst(cell)), false,
						 TEXTOID, CurrentMemoryContext);
	PutDatum(row, makeArrayResult(array, CurrentMemoryContext), true);
}

static TupleDesc
ResultColumns(FunctionCallInfo fcinfo)
{
	TupleDesc columns;

	if (get_call_result_type(fcinfo, NULL, &columns) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	return columns;
}

static void
CheckColumns(TupleDesc columns, const Row *row)
{
	if (columns->natts != row->count)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the spinstress library does not match the extension's SQL definitions"),
				errhint("Update or re-create the extension, and reconnect."));
}

/* The return value of a function that gives one row. */
Datum
SingleRow(FunctionCallInfo fcinfo, Row *row)
{
	TupleDesc columns = BlessTupleDesc(ResultColumns(fcinfo));

	CheckColumns(columns, row);
	return HeapTupleGetDatum(heap_form_tuple(columns, row->values, row->nulls));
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
	set->setResult = tuplestore_begin_heap(set->allowedModes & SFRM_Materialize_Random,
										   false, work_mem);
	MemoryContextSwitchTo(caller_context);
}

/* Add a row to the set, and empty it for the next. */
void
EmitRow(FunctionCallInfo fcinfo, Row *row)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;

	CHECK_FOR_INTERRUPTS();
	CheckColumns(set->setDesc, row);
	tuplestore_putvalues(set->setResult, set->setDesc, row->values, row->nulls);
	row->count = 0;
}

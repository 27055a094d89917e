/*-------------------------------------------------------------------------
 *
 * rows.h
 *	  Building result rows column by column, and returning them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_ROWS_H
#define SPINSTRESS_ROWS_H

#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/tuplestore.h"

#define MAX_COLUMNS 32

/* Starts as zeroes. */
typedef struct StressRow
{
	int count;
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
} StressRow;

extern void PutDatum(StressRow *row, Datum value, bool known);
extern void PutInt(StressRow *row, int value);
extern void PutCount(StressRow *row, int64 value, bool known);
extern void PutFloat(StressRow *row, double value);
extern void PutText(StressRow *row, const char *value);
extern void PutDuration(StressRow *row, int64 ns);
extern Datum TextsDatum(const List *values);
extern void PutTexts(StressRow *row, const List *values);

extern void AskForUpdate(void);
extern TupleDesc ResultColumns(FunctionCallInfo fcinfo);
extern Datum FormRow(TupleDesc columns, StressRow *row);
extern Datum SingleRow(FunctionCallInfo fcinfo, StressRow *row);
extern void BeginRows(FunctionCallInfo fcinfo);
extern void StoreRow(FunctionCallInfo fcinfo, StressRow *row, Tuplestorestate *store);
extern void EmitRow(FunctionCallInfo fcinfo, StressRow *row);

#endif /* SPINSTRESS_ROWS_H */

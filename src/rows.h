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

#define MAX_COLUMNS 32

/* Starts as zeroes. */
typedef struct Row
{
	int count;
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
} Row;

extern void PutDatum(Row *row, Datum value, bool known);
extern void PutInt(Row *row, int value);
extern void PutCount(Row *row, int64 value, bool known);
extern void PutFloat(Row *row, double value);
extern void PutText(Row *row, const char *value);
extern void PutTexts(Row *row, const List *values);

extern Datum SingleRow(FunctionCallInfo fcinfo, Row *row);
extern void BeginRows(FunctionCallInfo fcinfo);
extern void EmitRow(FunctionCallInfo fcinfo, Row *row);

#endif /* SPINSTRESS_ROWS_H */

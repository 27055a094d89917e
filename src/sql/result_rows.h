/*-------------------------------------------------------------------------
 *
 * result_rows.h
 *	  The rows that show a run and its result.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_RESULT_ROWS_H
#define SPINSTRESS_RESULT_ROWS_H

#include "experiment/schedule.h"
#include "leader/result.h"
#include "shared/rows.h"

extern double LongestWait(const StressResult *result, ModeTally tally);
extern void PutResult(StressRow *row, const StressResult *result);
extern void PutStep(StressRow *row, const StressStep *step);
extern void EmitWorkers(FunctionCallInfo fcinfo, const StressResult *result);
extern void EmitModes(FunctionCallInfo fcinfo, const StressResult *result);
extern void EmitHistogram(FunctionCallInfo fcinfo, const Histogram *histogram);

#endif /* SPINSTRESS_RESULT_ROWS_H */

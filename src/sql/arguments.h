/*-------------------------------------------------------------------------
 *
 * arguments.h
 *	  Fetching and checking SQL arguments, all before anything starts.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_ARGUMENTS_H
#define SPINSTRESS_ARGUMENTS_H

#include "datatype/timestamp.h"
#include "fmgr.h"
#include "nodes/pg_list.h"

extern int64 CheckCount(int64 value, int64 max, const char *name);
extern double IntervalNs(const Interval *interval);
extern char *TextArg(FunctionCallInfo fcinfo, int n, const char *name);
extern int CountArg(FunctionCallInfo fcinfo, int n, const char *name, int max);
extern int64 DurationArg(FunctionCallInfo fcinfo, int n, const char *name);
extern int64 OptionalDurationArg(FunctionCallInfo fcinfo, int n, const char *name);
extern bool FlagArg(FunctionCallInfo fcinfo, int n);
extern int SeedArg(FunctionCallInfo fcinfo, int n);
extern double MarginArg(FunctionCallInfo fcinfo, int n);
extern double AlphaArg(FunctionCallInfo fcinfo, int n);
extern List *WorkerCountsArg(FunctionCallInfo fcinfo, int n);
extern List *TextsArg(FunctionCallInfo fcinfo, int n, const char *name);
extern List *StrategiesArg(FunctionCallInfo fcinfo, int n);

extern const char *LibraryOf(FunctionCallInfo fcinfo);
extern void RequireRightToRun(FunctionCallInfo fcinfo);

#endif /* SPINSTRESS_ARGUMENTS_H */

/*-------------------------------------------------------------------------
 *
 * arguments.h
 *	  Fetching and checking SQL arguments, all before anything starts.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_ARGUMENTS_H
#define SPINSTRESS_ARGUMENTS_H

#include "fmgr.h"
#include "nodes/pg_list.h"

#include "settings.h"

extern int64 CheckCount(int64 value, int64 max, const char *name);
extern char *TextArg(FunctionCallInfo fcinfo, int n, const char *name);
extern int CountArg(FunctionCallInfo fcinfo, int n, const char *name, int max);
extern int64 DurationArg(FunctionCallInfo fcinfo, int n);
extern List *WorkerCountsArg(FunctionCallInfo fcinfo, int n, const Workload *workload);
extern List *StrategiesArg(FunctionCallInfo fcinfo, int n);

#endif /* SPINSTRESS_ARGUMENTS_H */

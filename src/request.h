/*-------------------------------------------------------------------------
 *
 * request.h
 *	  Checks on the arguments of a run, all made before anything starts.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_REQUEST_H
#define SPINSTRESS_REQUEST_H

#include "datatype/timestamp.h"

#include "settings.h"

extern void CheckNotNull(bool isnull, const char *name);
extern int64 CheckCount(int64 value, int64 max, const char *name);
extern int64 CheckDuration(const Interval *interval);
extern void ParseWorkload(const char *text, Workload *workload);
extern char *WorkloadText(const Workload *workload);

#endif /* SPINSTRESS_REQUEST_H */

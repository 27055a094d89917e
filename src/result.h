/*-------------------------------------------------------------------------
 *
 * result.h
 *	  The figures of a finished run.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_RESULT_H
#define SPINSTRESS_RESULT_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "interference.h"
#include "segment.h"

/* Times are in nanoseconds.  A double that is unknown is NaN. */
typedef struct Result
{
	Request request;
	int cpus;
	TimestampTz started_at;
	int64 start;
	int64 elapsed;
	int64 first_end; /* the stop, or when the first worker finished */
	int64 lost_updates;
	double fairness;
	double overlap;
	Interference interference;
	Histogram histogram;
	Tally total;						  /* sums; wait_max is the greatest */
	Tally tallies[FLEXIBLE_ARRAY_MEMBER]; /* ends are cut off at the stop */
} Result;

/* result.c */
extern Result *CollectResult(Run *run, MemoryContext context);

/* warnings.c */
extern List *ListWarnings(const Result *result);

#endif /* SPINSTRESS_RESULT_H */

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

#include "facts/interference.h"
#include "options/strategy.h"
#include "port/topology.h"
#include "shared/segment.h"

/* Times are in nanoseconds.  A double that is unknown is NaN. */
typedef struct StressResult
{
	Request request;
	Spelling spelling;
	int cpus;
	TimestampTz started_at;
	int64 start;
	int64 elapsed;
	int64 first_end;   /* the stop, or when the first worker finished */
	double unfinished; /* the time needed for work left over at the stop */
	double ns_per_op;
	int64 lost_updates;
	double fairness;
	double overlap;

	/* For the warnings. */
	Interference interference;
	SharedCore shared_core;
	int server_version;

	Histogram histograms[ACCESS_MODES];
	Histogram histogram;				  /* of both modes */
	Tally total;						  /* sums; wait_max is the greatest */
	Tally tallies[FLEXIBLE_ARRAY_MEMBER]; /* ends are cut off at the stop */
} StressResult;

extern StressResult *CollectResult(Run *run, KernelCounters *counters, MemoryContext context);

#endif /* SPINSTRESS_RESULT_H */

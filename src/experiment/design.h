/*-------------------------------------------------------------------------
 *
 * design.h
 *	  What an experiment is to compare, and how long it may take.
 *
 * A "batch" is some strategies under one workload, of which the first is the
 * baseline.  A "case" is a batch at one worker count, and a "round" of a case runs
 * each of its strategies once.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_DESIGN_H
#define SPINSTRESS_DESIGN_H

#include "nodes/pg_list.h"

#include "stats/verdict.h"

#define MAX_ROUNDS 100000
#define MAX_RUNS 1000000

typedef enum Goal
{
	GOAL_ROUNDS, /* make a fixed number of rounds */
	GOAL_SETTLE, /* go on until every verdict is decided */
	GOAL_TUNE	 /* pick finalists, and settle those */
} Goal;

/* Times are in nanoseconds. */
typedef struct Batch
{
	List *strategies;
	char *workload;
	int64 duration; /* of a run; 0 to have it chosen */

	/* The choice of a duration depends on these. */
	int cpus;	 /* limited by the cgroup's CPU quota */
	bool quota;	 /* it is the quota that limits them */
	int64 work;	 /* for one acquisition */
	int64 cycle; /* from one stall or page fault to the next */

	bool sliced;	   /* see AddSlicedBatch() */
	int64 preparation; /* for each of its runs, until PlanCase() knows better */
} Batch;

typedef struct Design
{
	Goal goal;
	List *batches;
	List *counts; /* of workers; NIL for the default ones */
	bool few_counts;
	bool default_counts; /* counts may be dropped to keep the time limit */
	int rounds;			 /* for GOAL_ROUNDS */
	int64 time_limit;	 /* for the others */
	bool may_overrun;	 /* the limit is a default, and may be extended */
	int seed;
	double margin;
	double alpha;
} Design;

extern Design NewDesign(Goal goal, List *counts, int seed);
extern List *CandidatesToTune(const List *strategies);
extern void AddBatch(Design *design, List *strategies, const char *workload, int64 duration);
extern void AddSlicedBatch(Design *design, List *strategies, const char *workload, int64 duration,
						   int64 preparation);
extern List *CountsOf(const Design *design, const Batch *batch);
extern void FollowQuota(Batch *batch, const char *root);
extern void CompleteDesign(Design *design);

#endif /* SPINSTRESS_DESIGN_H */

/*-------------------------------------------------------------------------
 *
 * schedule.h
 *	  Decides which run comes next.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SCHEDULE_H
#define SPINSTRESS_SCHEDULE_H

#include "experiment/design.h"
#include "stats/evidence.h"

/* One run.  Everything is numbered from 1. */
typedef struct StressStep
{
	int full_round; /* a round of every case; see schedule.c */
	int batch;
	int round;
	int workers;
	int candidate;
	const char *strategy;
	const char *workload;
	int64 duration;
	bool warm_up;
	bool reuse_workers; /* the workers of the last run may make it */
	bool screening;		/* it only helps to pick finalists, and is not to be kept */
} StressStep;

typedef struct Schedule Schedule;

extern Schedule *BeginSchedule(const Design *design, int64 now);
extern bool NextStep(Schedule *schedule, int64 now, StressStep *step);
extern List *ListRound(const Schedule *schedule);
extern double TimeForCase(const Schedule *schedule, int64 now, bool *is_firm);
extern void PlanCase(Schedule *schedule, int64 duration, int64 overhead, int64 now);
extern void RecordOutcome(Schedule *schedule, Outcome outcome);
extern char *DescribeProgress(const Schedule *schedule, int64 now, double *share);

#endif /* SPINSTRESS_SCHEDULE_H */

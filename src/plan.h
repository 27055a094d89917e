/*-------------------------------------------------------------------------
 *
 * plan.h
 *	  The order of the runs in a set of trials.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_PLAN_H
#define SPINSTRESS_PLAN_H

#include "nodes/pg_list.h"

#include "prng.h"

#define MAX_ROUNDS 100000
#define MAX_PLANNED_RUNS 1000000

/* One run of a round. */
typedef struct Step
{
	int workers;
	int candidate; /* from 0 */
} Step;

extern List *DefaultWorkerCounts(int cpus);
extern List *DefaultStrategies(void);
extern void CheckWorkerCounts(const List *counts);
extern void ShuffleRound(Prng *prng, const List *counts, int candidates, Step *steps);

#endif /* SPINSTRESS_PLAN_H */

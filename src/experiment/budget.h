/*-------------------------------------------------------------------------
 *
 * budget.h
 *	  Chooses the length of runs, and how many cases fit into a time limit.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_BUDGET_H
#define SPINSTRESS_BUDGET_H

#include "experiment/design.h"

/* Times are in nanoseconds. */
typedef struct RunLength
{
	int64 warm_up;
	int64 duration;
	int64 total; /* a first guess, with what comes between two runs */
} RunLength;

extern RunLength ChooseLength(const Batch *batch, int workers, double shortening);
extern int64 LaunchTime(int workers);
extern int64 WarmUpTime(int workers, int cpus);
extern double VerdictRisk(const Design *design, int candidates);
extern double ChooseShortening(const Design *design, int candidates, double available);
extern void FitIntoLimit(Design *design, int candidates, double share);

#endif /* SPINSTRESS_BUDGET_H */

/*-------------------------------------------------------------------------
 *
 * totals.h
 *	  The speedup of a real load, as all its passes over all its time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TOTALS_H
#define SPINSTRESS_TOTALS_H

#include "stats/verdict.h"

/* A run's passes, and the time that they took.  Any units will do, if all runs have the same. */
typedef struct RunTotal
{
	double passes;
	double time;
} RunTotal;

/* A pair has four figures: the candidate's passes and time, and then the baseline's. */
#define PAIR_FIGURES 4

/* The pairs of one candidate and its baseline.  Starts as zeroes. */
typedef struct Totals
{
	int pairs;
	int wins;
	double sums[PAIR_FIGURES];
	double products[PAIR_FIGURES][PAIR_FIGURES];
} Totals;

extern void AddToTotals(Totals *totals, RunTotal baseline, RunTotal candidate);
extern double CandidateTime(const Totals *totals);
extern Judgement JudgeTotals(const Totals *totals, double margin, double risk, int fewest_pairs);
extern double TotalPairsLacking(const Totals *totals, double margin, double risk);

#endif /* SPINSTRESS_TOTALS_H */

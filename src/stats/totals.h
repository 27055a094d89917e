/*-------------------------------------------------------------------------
 *
 * totals.h
 *	  The speedup under pgbench, as the ratio of the tps over all runs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TOTALS_H
#define SPINSTRESS_TOTALS_H

#include "stats/verdict.h"

/* A run's transactions, and their time in nanoseconds. */
typedef struct RunTotal
{
	double transactions;
	double time;
} RunTotal;

/* A pair has four figures: the candidate's transactions and time, and then the baseline's. */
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
extern int FewestTotalPairs(double risk, double run_time);
extern int FewestPairsLike(const Totals *totals, double risk);
extern Judgement JudgeTotals(const Totals *totals, double margin, double risk, int fewest_pairs);
extern double TotalPairsLacking(const Totals *totals, double margin, double risk);

#endif /* SPINSTRESS_TOTALS_H */

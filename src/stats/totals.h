/*-------------------------------------------------------------------------
 *
 * totals.h
 *	  The speedup of a real load, as all its passes over all its time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TOTALS_H
#define SPINSTRESS_TOTALS_H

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
	double sums[PAIR_FIGURES];
	double products[PAIR_FIGURES][PAIR_FIGURES];
} Totals;

/* Both ends are NaN if there are too few pairs. */
typedef struct SpeedupInterval
{
	double low;
	double high;
} SpeedupInterval;

extern int FewestRounds(double risk);
extern void AddToTotals(Totals *totals, RunTotal baseline, RunTotal candidate);
extern double CandidateTime(const Totals *totals);
extern double TotalSpeedup(const Totals *totals);
extern double TotalPValue(const Totals *totals);
extern SpeedupInterval TotalInterval(const Totals *totals, double risk, int fewest_pairs);
extern const char *VerdictOfInterval(SpeedupInterval interval, double margin);
extern double TotalPairsLacking(const Totals *totals, double margin, double risk);

#endif /* SPINSTRESS_TOTALS_H */

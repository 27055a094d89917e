/*-------------------------------------------------------------------------
 *
 * evidence.h
 *	  When a comparison may stop early.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_EVIDENCE_H
#define SPINSTRESS_EVIDENCE_H

#include "stats/totals.h"

/* What one run gave.  A double that is unknown is NaN. */
typedef struct Outcome
{
	double ns_per_op;
	double acquisitions;
	double fairness;
	double wait_max;
	bool lost_updates;
} Outcome;

/* The rounds of one candidate against its baseline.  Starts as zeroes. */
typedef struct Evidence
{
	int pairs;
	int wins;
	int losses;
	int no_large_gain; /* rounds in which it was ahead by at most the margin */
	int no_large_loss;
	Totals totals; /* what runs of pgbench are judged by */

	/* What a recommendation depends on; see tolerance.h. */
	int tolerable;
	int intolerable;
	int starving;
	bool lost_updates;
} Evidence;

/* The part of a verdict's share of alpha that stopping early may use up. */
#define EARLY_SHARE 0.1

extern double ResolutionStep(double acquisitions, double others);
extern void AddRatio(Evidence *evidence, double ratio, double resolution, double margin);
extern void AddPair(Evidence *evidence, const Outcome *baseline, const Outcome *candidate,
					double margin);
extern bool IsMostly(const Evidence *evidence, int rounds, double risk);
extern bool IsDecided(const Evidence *evidence, double risk);
extern double PairsLacking(const Evidence *evidence, double risk);
extern bool TotalsAreDecided(const Evidence *evidence, double margin, double risk);

#endif /* SPINSTRESS_EVIDENCE_H */

/*-------------------------------------------------------------------------
 *
 * summary.h
 *	  The statistics and the verdict of each cell.
 *
 * A "cell" is the runs of one candidate in one case.  Batches are pooled where their
 * workload, their baseline and the candidate are the same.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SUMMARY_H
#define SPINSTRESS_SUMMARY_H

#include "stats/trials.h"
#include "stats/verdict.h"

/* A row of spinstress_summary(), and a little more.  A figure that is unknown is NaN. */
typedef struct Summary
{
	Trial first; /* it has what all the runs have in common */
	List *runs;	 /* of Trial */
	bool is_baseline;

	double n, mean, stddev, median, q1, q3, best; /* of the costs */
	double ops_per_s, spins, sleeps, switches, lost_updates;
	double fairness, wait_p999, longest_wait; /* in the median run */
	double fairness_q1, longest_wait_q3;	  /* in a bad one */
	double wait_max;						  /* in any */
	double shortest_ms, longest_ms, seconds;

	WarningSet warnings;
	WarningSet doubts;	  /* those that so many runs have that they weaken the verdict */
	const char *obstacle; /* that of any run under its workload */

	double risk; /* the verdict's share of alpha */
	Judgement test;
	double pairs_lacking; /* for a verdict that is open */
	bool waits_longer;	  /* it is faster, but its longest waits are shown to be longer */
	bool pipeline;		  /* its difference is one of a few cycles, which is no finding */
} Summary;

extern int CountWarned(const List *trials, WarningSet kinds);
extern void DescribeRuns(Summary *cell, const List *kinds);
extern double TimeInPasses(const Trial *trial);
extern List *Summarise(Trials trials, const char *baseline_label, double margin, double alpha,
					   bool by_machine);

#endif /* SPINSTRESS_SUMMARY_H */

/*-------------------------------------------------------------------------
 *
 * summary.h
 *	  The statistics and the verdict of each candidate in each case.
 *
 * A Summary describes a candidate's runs in one case.  Batches are pooled if they have the
 * same workload, the same baseline and the same candidate.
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
	const struct Summary *base; /* the baseline's in this case, which may be this one or NULL */

	double n, mean, stddev, median, q1, q3, best; /* of ns_per_op */
	double ops_per_s, spins, sleeps, switches, lost_updates;
	double cpu_per_op; /* in nanoseconds, of all workers, or of all the server's processes */
	bool ran_alone;	   /* in most runs, one worker had the lock to itself for most of the time */
	double fairness, wait_p999, longest_wait; /* in the median run */
	double fairness_q1, longest_wait_q3;	  /* in the worse quarter of the runs */
	double wait_max;						  /* in any run */
	double shortest_ms, longest_ms;			  /* of the durations that were asked for */
	double seconds;							  /* that all the runs took */

	bool disturbed; /* other work took CPU time from so many runs that it weakens the verdict */
	WarningSet warnings;
	WarningSet doubts;		  /* those that so many runs have that they weaken the verdict */
	const char *unmeasurable; /* why its load could not be measured, or NULL */

	double risk; /* the verdict's share of alpha */
	Judgement test;
	double pairs_lacking; /* how many more an inconclusive verdict may take */
	int fewest_pairs;	  /* that get an interval */
	bool negligible;	  /* it differs by a few cycles, with one worker */

	/* Whether the pairs show it to be better (VERDICT_FASTER) or worse in other respects. */
	Verdict cpu_verdict;
	Verdict wait_verdict;
	Verdict fairness_verdict;
} Summary;

extern int CountWarned(const List *trials, WarningSet kinds);
extern void DescribeRuns(Summary *summary, const List *kinds);
extern double CpuPerOperation(const Trial *trial);
extern double PgbenchTime(const Trial *trial);
extern List *Summarise(Trials trials, const char *baseline_label, double margin, double alpha,
					   bool by_machine);

#endif /* SPINSTRESS_SUMMARY_H */

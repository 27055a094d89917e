/*-------------------------------------------------------------------------
 *
 * findings.h
 *	  What the statistics say of some trials, arranged for a report.
 *
 * A "site" is a machine, together with any other builds that were set against
 * it.  A "study" is the cells that share a workload and a baseline, on all sites.
 * A "contender" is a label, wherever it appears.  A double that is unknown is NaN.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FINDINGS_H
#define SPINSTRESS_FINDINGS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "shared/tally.h"

/* A spinstress_trial[] that has been checked. */
typedef struct Trials
{
	Oid type;
	Datum array;
	int count;
} Trials;

typedef enum Verdict
{
	VERDICT_NONE,
	VERDICT_FASTER,
	VERDICT_SLOWER,
	VERDICT_EQUIVALENT,
	VERDICT_OPEN
} Verdict;

#define VERDICT_KINDS (VERDICT_OPEN + 1)

extern const char *const VerdictNames[]; /* as in SQL */

/* What some cells say.  A difference that is the pipeline's is no win or loss. */
typedef struct Standings
{
	int counts[VERDICT_KINDS];
	int total;						  /* with a verdict */
	int unjudged;					  /* without one, and no baseline's */
	const struct StudyCell *best;	  /* the greatest win */
	const struct StudyCell *least;	  /* the smallest win */
	const struct StudyCell *worst;	  /* the greatest loss */
	const struct StudyCell *riskiest; /* the lowest estimate among the open verdicts */
	const struct StudyCell *pipeline; /* and among those that are the pipeline's */
} Standings;

typedef struct Site
{
	int number;		  /* from 1 */
	const char *home; /* the baseline's "machine" */
	const char *name;
	const char *description;
	List *facts; /* of Fact */
	int cpus;	 /* 0 if unknown */
	int focus;	 /* the worker count that says the most */
} Site;

typedef struct Contender
{
	int number;		 /* from 1 */
	const char *key; /* the label as the trials have it, which may not be printable */
	const char *label;
	int namesake;	  /* its candidate number, if a study has the label twice */
	const char *name; /* tells namesakes apart */
	const char *gist; /* NULL if there is nothing to say */
	List *cells;	  /* by study, worker count and site */
	Standings standings;
	bool broken; /* it lost updates somewhere */
	bool tied;	 /* a search could not tell it from the recommended one */
} Contender;

typedef struct Study
{
	const char *workload;
	const char *baseline_label; /* NULL if there is no baseline */
	const char *baseline_strategy;
	int number; /* from 1 */
	const Contender *baseline;
	const char *name;		/* a word or two */
	const char *short_name; /* for a line of a table; without a lock that all studies share */
	const char *workload_name;
	const char *gist;
	bool real_load; /* it is no microbenchmark */
	const char *worker;
	const char *operations;
	List *cells; /* by site, worker count and candidate */
} Study;

typedef struct RunWarning
{
	const char *kind;
	const char *example;
	int64 runs;
	bool weakens; /* the verdict */
} RunWarning;

/* The readers or the writers of a cell, over all its runs. */
typedef struct Side
{
	double ops_per_s;
	double wait_max;
} Side;

/* A row of spinstress_summary(), and a little more. */
typedef struct StudyCell
{
	int number; /* from 1 */
	Site *site;
	Study *study;
	Contender *contender;
	const struct StudyCell *base; /* the baseline's cell; itself in that one; may be NULL */
	const char *strategy;
	const char *machine;
	int workers;
	int candidate;
	int64 runs;
	int n;
	int pairs;

	double mean, stddev, median, q1, q3;
	double spins, sleeps, switches, fairness, wait_p999;
	double longest_wait;				 /* in the median run */
	double fairness_q1, longest_wait_q3; /* in a bad one */
	Side sides[ACCESS_MODES];			 /* known only to the command, and only if there were both */
	double speedup, ci_low, ci_high;
	Verdict verdict;
	Verdict wait_verdict;	/* "faster" if the longest wait is shorter; only for a win */
	bool pipeline;			/* see _spinstress_judge_cells() */
	bool crowded;			/* more workers than CPUs */
	const char *no_verdict; /* why there is none */
	List *warnings;
	List *doubts; /* the kinds of warning, its own or the baseline's, that bear on the verdict */

	/* For repeating it. */
	double shortest_ms, longest_ms, seconds;
	const char *seed;
} StudyCell;

typedef struct Findings
{
	List *sites;
	List *studies;
	List *contenders;
	List *rivals; /* the contenders that have a verdict, the most notable first */
	List *cells;  /* by site */
	Standings standings;
	int blocks; /* how many cells are a baseline's */

	/* After a search. */
	bool tuning;
	const Contender *recommended; /* NULL to keep the baseline */

	/* What only the command knows. */
	List *cautions;
	List *remarks; /* for the conclusion */
	const char *command;
	List *sections; /* of DocumentSection */
} Findings;

/* The warning that is a fact about the worker count, and not about a run. */
#define CROWDED_KIND "more workers than CPUs"

extern Findings *GatherFindings(const char *schema, Trials trials, Jsonb *about);

#endif /* SPINSTRESS_FINDINGS_H */

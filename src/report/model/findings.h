/*-------------------------------------------------------------------------
 *
 * findings.h
 *	  What some trials show, arranged for a report.  gather.c fills these structs in.
 *
 * A "case" is one workload at one worker count on one machine.  A CaseResult is what the runs
 * of one candidate show in one case, and is one row in most tables.
 *
 * The files of this folder make the decisions, and write no sentences.  Those are in
 * sections/.
 *
 * Any role can ask for a report on any rows.  So nothing may be assumed of them, and no list
 * may grow as the product of two others.  A double that is unknown is NaN.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FINDINGS_H
#define SPINSTRESS_FINDINGS_H

#include "experiment/defaults.h"
#include "options/strategy.h"
#include "report/model/record.h"
#include "stats/summary.h"

typedef struct CaseResult CaseResult;

/* The verdicts of some results, counted.  A negligible difference is neither a win nor a loss. */
typedef struct Standings
{
	int counts[VERDICT_KINDS];
	int judged;
	int unjudged;
	CaseResult *best;		/* the greatest win */
	CaseResult *worst;		/* the greatest loss */
	CaseResult *riskiest;	/* the lowest speedup that is inconclusive */
	CaseResult *negligible; /* the lowest speedup that is negligible */
} Standings;

/* Why a candidate has no verdict in some case. */
typedef enum Unjudged
{
	NOT_UNJUDGED,	   /* it has one, or it is the baseline */
	UNJUDGED_UNPAIRED, /* its runs have no round or no candidate number */
	UNJUDGED_NO_BASELINE,
	UNJUDGED_UNMEASURABLE,
	UNJUDGED_NO_TIMES,
	UNJUDGED_NO_BASELINE_TIMES,
	UNJUDGED_BROKEN, /* it lost updates */
	UNJUDGED_BASELINE_BROKEN
} Unjudged;

/* Why a search does not recommend a finalist. */
typedef enum ObjectionKind
{
	OBJECTION_NONE,
	OBJECTION_NOT_A_LOCK,
	OBJECTION_SLOWER, /* by more than is tolerated */
	OBJECTION_READERS_LOSE,
	OBJECTION_WRITERS_LOSE,
	OBJECTION_STARVES,
	OBJECTION_MAY_BE_SLOWER, /* its interval allows more than the tolerated loss */
	OBJECTION_CASES_MISSING,
	OBJECTION_CHECKS_MISSING,
	OBJECTION_HARDLY_WAITS /* the load does, so a gain may be chance */
} ObjectionKind;

typedef struct Objection
{
	ObjectionKind kind;
	const CaseResult *where; /* NULL if it is not about one case */
} Objection;

/* How a candidate compares with the baseline on the whole, from the best to the worst. */
typedef enum Merit
{
	MERIT_ONLY_GAINS,
	MERIT_TRADE_OFF, /* it gains, but loses elsewhere or has a cost; in a search, it may lose */
	MERIT_NO_DIFFERENCE,
	MERIT_UNJUDGED,
	MERIT_LOSES /* in a search, for any reason that rules it out */
} Merit;

/* The kinds of lock that a strategy can make a server wait for differently. */
typedef enum LockKind
{
	LOCK_KIND_SPINLOCK,
	LOCK_KIND_LWLOCK
} LockKind;

/*
 * Machines, candidates and batches each have a number, which counts from 1, and a name, which is
 * short, printable and distinct from the others.
 */
typedef struct Machine
{
	int number;
	char *name;
	const char *key;	 /* its text as the trials have it; empty if they have none */
	char *description;	 /* that text, made printable */
	List *facts;		 /* of Fact */
	int cpus;			 /* 0 if unknown */
	int plotted_workers; /* the most workers that have a CPU each, but at least two */
} Machine;

typedef struct Candidate
{
	int number;
	char *name;
	const char *key;	  /* the label as the trials have it, which may not be printable */
	int ordinal;		  /* their column "candidate", if a case has the label twice; otherwise 0 */
	const Preset *preset; /* if it is a named strategy without options; otherwise NULL */
	List *results;		  /* those in which it is not the baseline, without its checks */
	List *checks;
	List *decisive;		 /* see DecisiveResults() */
	bool under_pgbench;	 /* the decisive results are from pgbench */
	Standings standings; /* of the decisive results */
	bool broken;		 /* it lost updates somewhere */

	/* See ranking.c. */
	bool singled_out; /* for a search's checks, or for a mail */
	int rank;
	Merit merit;
	int net_wins; /* wins minus losses; 0 in a search, which goes by the gain alone */
	double gain;  /* the mean logarithm of its speedups */
	Objection objection;
	bool tied; /* a search could not tell it from the recommended one */
} Candidate;

/* The batches that have the same workload and the same baseline, on whatever machines. */
typedef struct PooledBatch
{
	int number;
	char *name;
	char *workload;
	const StandardWorkload *standard; /* if the workload is one of those; otherwise NULL */
	const Trial *run;				  /* one of its runs */
	Candidate *baseline;			  /* may be NULL */
	char *lock;						  /* the strategy, if the labels name builds; otherwise NULL */
	bool under_pgbench;
	List *results;
} PooledBatch;

/* The readers or the writers of a candidate in one case, over all its runs. */
typedef struct ModeFigures
{
	double acquisitions, ms, wait_max;
	double ops_per_s, speedup; /* unknown unless there were both readers and writers */
	List *histograms;		   /* of Json */
} ModeFigures;

struct CaseResult
{
	Summary summary; /* first, so that GroupTrials() can take results */
	Machine *machine;
	PooledBatch *batch;
	Candidate *candidate;
	CaseResult *base; /* the baseline's result in this case, which may be this one or NULL */
	int workers;
	int per_cpu;  /* workers per CPU, if that is whole and the machines differ in CPUs; or 0 */
	bool crowded; /* there were more workers than CPUs */

	Judgement test; /* that of the summary, unless a lock has lost updates */
	Unjudged unjudged;
	WarningSet doubts; /* the warnings that weaken the verdict, from its runs or the baseline's */

	/* These come from the record.  The second line is about transactions under pgbench. */
	ModeFigures modes[ACCESS_MODES];
	double failed, latency, latency_p99, idle_clients, pinned;
	const Json *item; /* its item of "passes", which also has its long run; may be NULL */
};

typedef struct Findings
{
	const Json *record; /* may be NULL */
	List *sources;		/* the records that were joined into it, or else itself */
	List *kinds;		/* of WarningKind */
	List *machines;
	List *batches;
	List *candidates; /* the best first */
	List *results;	  /* by machine, batch and worker count, with the baseline first */
	List *decisive;	  /* see DecisiveResults() */
	int cases;		  /* those that have a baseline, without the checks */
	Candidate *lead;  /* the one that the headline is about; NULL if none has a verdict */

	bool hardly_waits;		/* the load waits too little for these strategies to matter */
	bool tuning;			/* the runs are those of a search */
	Candidate *recommended; /* NULL to keep the baseline */
} Findings;

#endif /* SPINSTRESS_FINDINGS_H */

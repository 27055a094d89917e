/*-------------------------------------------------------------------------
 *
 * findings.h
 *	  The results of some trials, arranged for a report.
 *
 * Any role can ask for a report on any rows.  So nothing may be assumed of them,
 * and no list may grow as the product of two others.  A double that is unknown is NaN.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FINDINGS_H
#define SPINSTRESS_FINDINGS_H

#include "options/strategy.h"
#include "report/record.h"
#include "stats/summary.h"

typedef struct CaseResult CaseResult;

/* What some results say.  A difference that is the pipeline's is no win or loss. */
typedef struct Standings
{
	int counts[VERDICT_KINDS];
	int judged;
	int unjudged;
	CaseResult *best;		/* the greatest win */
	CaseResult *worst;		/* the greatest loss */
	CaseResult *riskiest;	/* the lowest estimate among the inconclusive verdicts */
	CaseResult *negligible; /* and among those that are the pipeline's */
} Standings;

/* In each of these three, the number counts from 1, and the name is short and distinct. */
typedef struct Machine
{
	int number;
	char *name;
	const char *key; /* as the trials have it */
	char *description;
	List *facts; /* of Fact */
	int cpus;	 /* 0 if unknown */
	int focus;	 /* the most workers that have a CPU each, but at least two */
} Machine;

typedef struct Candidate
{
	int number;
	char *name;
	const char *key;	/* the label as the trials have it, which may not be printable */
	int ordinal;		/* their "candidate", if a case has the label twice; otherwise 0 */
	const char *phrase; /* what it is; may be NULL */
	List *results;		/* those in which it is not the baseline, less its checks */
	List *checks;
	List *decisive;		 /* see DecisiveResults() */
	bool under_pgbench;	 /* those are slices of a server's load */
	Standings standings; /* of the decisive results */
	bool broken;		 /* it lost updates somewhere */

	/* See ranking.c. */
	bool singled_out; /* for the checks, or for a mail */
	int rank;
	int merit;
	int net_wins;		   /* a search goes by the gain alone */
	double gain;		   /* the mean logarithm of its speedups */
	const char *objection; /* to recommending it */
	CaseResult *weakest;   /* where that holds, or else where it may lose the most */
	bool tied;			   /* a search could not tell it from the recommended one */
} Candidate;

/* The batches that have one workload and baseline, on whatever machines. */
typedef struct PooledBatch
{
	int number;
	char *name;
	char *workload;
	const Trial *run;	 /* one of them */
	Candidate *baseline; /* may be NULL */
	char *lock;			 /* the strategy, where the labels name builds; otherwise NULL */
	char *work;			 /* in and out of the lock, if the name does not tell */
	bool under_pgbench;	 /* it is pgbench, and not the microbenchmark */
	const char *worker;	 /* the word for one */
	List *results;
} PooledBatch;

/* The readers or the writers of a result, over all its runs. */
typedef struct ModeFigures
{
	double acquisitions, ms, wait_max;
	double ops_per_s, speedup; /* unknown unless there were both */
	List *histograms;		   /* of Json */
} ModeFigures;

/* A result with its place in a report. */
struct CaseResult
{
	Summary summary;
	Machine *machine;
	PooledBatch *batch;
	Candidate *candidate;
	CaseResult *base; /* the baseline's result; itself in that one; may be NULL */
	int workers;
	int per_cpu;  /* workers, if that is whole and the machines differ in CPUs; otherwise 0 */
	bool crowded; /* more workers than CPUs */

	Judgement test;			/* its own, unless a lock has lost updates */
	const char *no_verdict; /* why there is none */
	WarningSet doubts;		/* its own or the baseline's */

	/* These come from the record.  The second line is of its passes under pgbench. */
	ModeFigures modes[ACCESS_MODES];
	double failed, latency, latency_p99, cpu, idle_clients, pinned;
};

typedef struct Findings
{
	const Json *record; /* may be NULL */
	List *sources;		/* the records that it has joined, or else itself */
	List *kinds;		/* of WarningKind */
	List *machines;
	List *batches;
	List *candidates; /* the best first */
	List *results;	  /* by machine, batch and worker count, and the baseline first */
	List *decisive;
	int cases;		 /* that have a baseline, and are no checks */
	Candidate *lead; /* the one that the headline is about; NULL if none has a verdict */

	const char *hardly_waits_for; /* the kind of lock, if no strategy can matter; otherwise NULL */
	bool tuning;				  /* the runs are those of a search */
	Candidate *recommended;		  /* NULL to keep the baseline */
} Findings;

/* What to tell results apart by, in the order of sorting. */
#define BY_CANDIDATE 0x01
#define BY_MACHINE 0x02
#define BY_BATCH 0x04
#define BY_WORKERS 0x08
#define BY_LOAD 0x10 /* like BY_WORKERS, but by per_cpu where there is one */

#define BY_CASE (BY_MACHINE | BY_BATCH | BY_WORKERS)

#define FirstResult(results) ((CaseResult *) linitial(results))
#define GroupResults(results, by) GroupItems(results, CompareResults, by)

/* findings.c */
extern Findings *GatherFindings(Trials trials, const Json *record, bool tuning);

/* figures.c */
extern void ReadFigures(Findings *findings, const List *trials);

/* results.c */
extern int CompareResults(const void *one, const void *other, int by);
extern int Differences(const List *results);
extern CaseResult *FindResult(const List *results, const CaseResult *like, int by);
extern CaseResult *FindExtreme(const List *results, bool highest);
extern List *JudgedResults(const List *results);
extern List *PgbenchResults(const List *results);
extern List *DecisiveResults(List *results);
extern Verdict EffectiveVerdict(const CaseResult *result);
extern Standings CountVerdicts(const List *results);

/* names.c */
extern const char *const VerdictNames[]; /* as in SQL */
extern void GiveNames(Findings *findings);
extern char *WithoutOption(const char *workload, const char *option);
extern char *BatchTitle(const PooledBatch *batch);
extern char *BatchHeading(const Findings *findings, const CaseResult *result);
extern char *ResultName(const CaseResult *result, int by);
extern char *CaseName(const Findings *findings, const CaseResult *result);
extern char *CasePhrase(const Findings *findings, const CaseResult *result);
extern const char *BaselineName(const Findings *findings);
extern List *NameWarnings(const Findings *findings, WarningSet warnings);

/* verdicts.c */
extern WarningSet WarningsWith(const Findings *findings, WarningEffect effect);
extern const char *WhyNoVerdict(const Summary *result);
extern void WeighVerdicts(Findings *findings);

/* ranking.c */
extern CaseResult *WeakestResult(const List *results);
extern void RankCandidates(Findings *findings);
extern Candidate *ChosenCandidate(const Findings *findings);
extern Candidate *ProvenSubject(const Findings *findings);

#endif /* SPINSTRESS_FINDINGS_H */

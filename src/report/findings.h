/*-------------------------------------------------------------------------
 *
 * findings.h
 *	  What the statistics say of some trials, arranged for a report.
 *
 * A "study" is a workload with its baseline, and a "case" is a study at one
 * worker count on one machine.  A "cell" is the runs of one candidate in one
 * case.  Builds that are compared count as one machine, which is the baseline's.
 *
 * Any role can ask for a report on any rows.  So nothing may be assumed of them,
 * and no list may grow as the product of two others.  A double that is unknown is NaN.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FINDINGS_H
#define SPINSTRESS_FINDINGS_H

#include "utils/jsonb.h"

#include "leader/warnings.h"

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

typedef struct StudyCell StudyCell;

/* What some cells say.  A difference that is the pipeline's is no win or loss. */
typedef struct Standings
{
	int counts[VERDICT_KINDS];
	int judged;
	int unjudged;
	StudyCell *best;	 /* the greatest win */
	StudyCell *worst;	 /* the greatest loss */
	StudyCell *riskiest; /* the lowest estimate among the open verdicts */
	StudyCell *pipeline; /* and among those that are the pipeline's */
} Standings;

/* In each of these three, the number counts from 1, and the name is short and distinct. */
typedef struct Machine
{
	int number;
	char *name;
	char *key; /* as the trials have it */
	char *description;
	List *facts; /* of Fact */
	int cpus;	 /* 0 if unknown */
	int focus;	 /* the most workers that have a CPU each, but at least two */
} Machine;

typedef struct Candidate
{
	int number;
	char *name;
	char *key;			 /* the label as the trials have it, which may not be printable */
	int ordinal;		 /* their "candidate", if a study has the label twice; otherwise 0 */
	const char *phrase;	 /* what it is; may be NULL */
	List *cells;		 /* those in which it is not the baseline */
	List *decisive;		 /* see DecisiveCells() */
	bool in_server;		 /* those are slices of a server's load */
	Standings standings; /* of the decisive cells */
	bool broken;		 /* it lost updates somewhere */

	/* See ranking.c. */
	int rank;
	int merit;
	int net_wins;		   /* a search goes by the gain alone */
	double gain;		   /* the mean logarithm of its speedups */
	const char *objection; /* to recommending it */
	StudyCell *weakest;	   /* where that holds, or else where it may lose the most */
	bool tied;			   /* a search could not tell it from the recommended one */
} Candidate;

typedef struct Study
{
	int number;
	char *name;
	char *workload;
	char *baseline_label; /* NULL if there is no baseline */
	char *baseline_strategy;
	Candidate *baseline;
	const char *lock;	/* the strategy, where the labels name builds; otherwise NULL */
	const char *work;	/* in and out of the lock, if the name does not tell */
	bool real_load;		/* it is pgbench, and no microbenchmark */
	const char *worker; /* the word for one */
	List *cells;
} Study;

typedef struct RunWarning
{
	char *kind;
	char *example;
	int64 runs;
	WarningEffect effect;
	bool weakens; /* the verdict */
} RunWarning;

/* The readers or the writers of a cell, over all its runs. */
typedef struct ModeFigures
{
	double ops_per_s;
	double wait_max;
} ModeFigures;

/* The passes of a cell under pgbench, over all its runs. */
typedef struct PassFigures
{
	double failed; /* their share */
	double latency;
	double latency_p99;
	double cpu; /* the server's time for each */
	double idle_clients;
	bool pinned;
} PassFigures;

/* A row of spinstress_summary(), and a little more. */
struct StudyCell
{
	int number; /* from 1 */
	Machine *machine;
	Study *study;
	Candidate *candidate;
	StudyCell *base; /* the baseline's cell; itself in that one; may be NULL */
	char *strategy;
	char *ran_on; /* the trials' "machine", which tells builds apart */
	int ordinal;  /* and their "candidate" */
	int workers;
	int per_cpu; /* workers, if that is whole and the machines differ in CPUs; otherwise 0 */
	int64 runs;
	int n;
	int pairs;
	int wins;

	double mean, stddev, median, q1, q3, ops_per_s;
	double spins, sleeps, switches, fairness, wait_p999;
	double longest_wait;				 /* in the median run */
	double fairness_q1, longest_wait_q3; /* in a bad one */
	double wait_max;					 /* in any */
	ModeFigures modes[ACCESS_MODES]; /* known only to the command, and only if there were both */
	PassFigures passes;				 /* likewise known only to the command */
	double speedup, ci_low, ci_high;
	double pairs_lacking; /* for an open verdict; see PairsLacking() */
	Verdict verdict;
	Verdict wait_verdict;	/* "faster" if the longest wait is shorter; only for a win */
	bool pipeline;			/* see _spinstress_judge_cells() */
	bool crowded;			/* more workers than CPUs */
	const char *no_verdict; /* why there is none */
	List *warnings;
	List *doubts; /* the kinds of warning, its own or the baseline's, that weaken the verdict */

	/* For repeating it. */
	double shortest_ms, longest_ms, seconds;
	char *seed;
};

typedef struct Findings
{
	List *machines;
	List *studies;
	List *candidates; /* the best first */
	List *cells;	  /* by machine, study and worker count, and the baseline first */
	Standings standings;
	int cases;		 /* that have a baseline */
	Candidate *lead; /* the one that the headline is about; NULL if none has a verdict */

	bool tuning;			/* the runs are those of a search */
	Candidate *recommended; /* NULL to keep the baseline */

	/* What only the command knows; see about.c. */
	List *cautions;
	List *remarks;
	List *settings;
	List *waits;
	bool hardly_waits;
	char *command;
	List *sections; /* of DocumentSection */

	List *summary; /* each cell's row as JSON, if "about" has the key "verdicts" */
} Findings;

/* What to tell cells apart by, in the order of sorting. */
#define BY_CANDIDATE 0x01
#define BY_MACHINE 0x02
#define BY_STUDY 0x04
#define BY_WORKERS 0x08
#define BY_LOAD 0x10 /* like BY_WORKERS, but by per_cpu where there is one */

#define FirstCell(cells) ((StudyCell *) linitial(cells))

/* findings.c */
extern Findings *GatherFindings(const char *schema, Trials trials, Jsonb *about);

/* about.c */
extern void ReadFigures(StudyCell *cell, const char *workload, const JsonbValue *about);
extern void ReadAbout(Findings *findings, const char *schema, Jsonb *json);

/* cells.c */
extern int CompareCells(const StudyCell *a, const StudyCell *b, int by);
extern List *GroupCells(const List *cells, int by);
extern List *JoinGroups(const List *groups, int first, int most);
extern StudyCell *FindCell(const List *cells, const StudyCell *like, int by);
extern List *JudgedCells(const List *cells);
extern List *RealLoadCells(const List *cells);
extern List *DecisiveCells(List *cells);
extern bool HasModes(const StudyCell *cell);

/* names.c */
extern void GiveNames(Findings *findings);
extern const Preset *PresetOf(const char *strategy);
extern char *CellName(const StudyCell *cell, int by);
extern char *CaseName(const Findings *findings, const StudyCell *cell);
extern const char *BaselineName(const Findings *findings);

/* verdicts.c */
extern Verdict Finding(const StudyCell *cell);
extern Standings CountVerdicts(const List *cells);
extern void WeighVerdicts(Findings *findings);

/* ranking.c */
extern void RankCandidates(Findings *findings);
extern Candidate *ChosenCandidate(const Findings *findings);

#endif /* SPINSTRESS_FINDINGS_H */

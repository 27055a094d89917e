/*-------------------------------------------------------------------------
 *
 * trials.h
 *	  Runs as they were stored, and which of them make a pair.
 *
 * Any role can have any rows judged, so nothing may be assumed of them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TRIALS_H
#define SPINSTRESS_TRIALS_H

#include "utils/uuid.h"

#include "leader/warnings.h"
#include "stats/groups.h"

typedef enum TrialKind
{
	TRIAL_MICROBENCHMARK,
	TRIAL_STRATEGY, /* pgbench, on a server that waits by the strategy */
	TRIAL_BUILD		/* pgbench, on a build as it is */
} TrialKind;

/* A bit for each of some kinds of warning. */
typedef uint64 WarningSet;

typedef struct WarningKind
{
	char *name;
	char *example;
	WarningEffect effect;
	WarningSet bit;
} WarningKind;

/* The columns of spinstress_trial that we use.  What is unknown is NaN, zeroes or "". */
typedef struct Trial
{
	const char *strategy, *label, *workload, *machine;
	pg_uuid_t batch;
	double workers, round, candidate, seed, started_at, duration_ms;
	double ns_per_op, elapsed_ms, cpu_ms, acquisitions, contended, spins, sleeps;
	double voluntary, involuntary; /* context switches */
	double fairness, lost_updates, wait_p999, wait_max;

	/* What its texts say.  Only sql/trial_rows.c works this out. */
	TrialKind kind;
	bool is_check;			/* a run on an ordinary load, beside the user's own */
	const char *check_load; /* the name of that load, printable; NULL unless it is a check */
	bool thinks;			/* for at least 10 ns between two acquisitions */
	bool has_readers;
	bool always_contends; /* all workers want the same exclusive lock all the time */
	WarningSet warnings;
	const char *unmeasurable; /* why its load could not be measured, or NULL */

	/* PairTrials() sets these.  Either may be NULL. */
	const struct Trial *baseline; /* some run of the baseline of its batch */
	const struct Trial *partner;  /* the baseline's run in its round */
} Trial;

typedef struct Trials
{
	List *runs;		/* of Trial */
	List *kinds;	/* of WarningKind: all that they have, by name */
	bool of_search; /* they are known to be those of a search */
} Trials;

/* What to tell trials apart by, in the order of sorting. */
#define KEY_HOST 0x001 /* see HostOf() */
#define KEY_BATCH 0x002
#define KEY_WORKLOAD 0x004
#define KEY_BASELINE 0x008
#define KEY_WORKERS 0x010
#define KEY_ROUND 0x020
#define KEY_CANDIDATE 0x040
#define KEY_LABEL 0x080
#define KEY_STRATEGY 0x100
#define KEY_MACHINE 0x200
#define KEY_RESULT 0x400 /* when it ran, and its time per operation */

#define KEYS_OF_CASE (KEY_HOST | KEY_WORKLOAD | KEY_BASELINE | KEY_WORKERS)
#define KEYS_OF_CANDIDATE (KEY_HOST | KEY_BASELINE | KEY_LABEL | KEY_STRATEGY)

/* These take anything that begins with a Trial. */
#define GroupTrials(trials, by) GroupItems(trials, CompareTrials, by)
extern int CompareTrials(const void *one, const void *other, int by);

extern const char *HostOf(const Trial *trial);
extern List *PairTrials(const List *trials, const char *baseline_label);

#endif /* SPINSTRESS_TRIALS_H */

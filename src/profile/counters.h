/*-------------------------------------------------------------------------
 *
 * counters.h
 *	  The counters that each process of a server keeps while its locks are profiled.
 *
 * Each process has its counters in shared memory.  They belong to its PGPROC, and no other process
 * writes them.  So counting needs no atomic operation, and moves no cache line between CPUs.
 *
 * Every acquisition is counted under its call site.  Each process also times a random sample of
 * its holds, and records them by the lock's address.  A sample's weight is the number of
 * acquisitions that it represents.  The command reads the counters while the clients are idle.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_COUNTERS_H
#define SPINSTRESS_COUNTERS_H

#include "fmgr.h"
#include "storage/proc.h"

#include "port/compat.h"

#define MAX_CALL_SITES 1024
#define SITE_BUCKETS (2 * MAX_CALL_SITES)
#define MAX_ENTRIES 8192

/* Used as the tranche of spinlocks, and of LWLocks once there is no room for further tranches. */
#define NO_TRANCHE (-1)

typedef enum Access
{
	ACCESS_EXCLUSIVE,
	ACCESS_SHARED,
	ACCESS_TRIED,	/* exclusive, by LWLockConditionalAcquire() */
	ACCESS_OR_WAIT, /* exclusive, by LWLockAcquireOrWait() */
	ACCESS_SPIN,
	ACCESS_RELEASE /* more of these than of acquisitions show that some were inlined */
} Access;

/* The calls from one place, for one tranche and one kind of access.  Times are in nanoseconds. */
typedef struct CallSite
{
	const void *caller; /* NULL for releases, and for callers for which there was no room */
	int32 tranche;
	Access access;
	int64 count;
	int64 next_sample; /* the count at which the next sample is due */
	double weight;	   /* of all samples */
	double held;	   /* the sum of their holds, each times its weight */
	double squares;	   /* likewise of their squares */
	int64 longest;
	int64 undisturbed_holds; /* those in which the holder neither slept nor lost its CPU */
	double undisturbed_time; /* the sum of those holds */
	int32 period;			 /* the weight of the next sample */
	bool sleeps;			 /* a holder has been seen to give up its CPU */
} pg_attribute_aligned(64) CallSite;

typedef struct SiteNames
{
	char lock[NAMEDATALEN];
	char function[MAXPGPATH];
} SiteNames;

/* The samples of one lock, at one call site, for one client. */
typedef struct Entry
{
	uint64 lock;
	int32 client; /* the pid of its backend */
	int32 site;
	int64 samples; /* 0 if the entry is free */
	double weight;
	double held;
	double variance; /* of "held", as an estimate of the holds that were not timed */
} Entry;

typedef struct ProcessCounters
{
	uint32 generation; /* in which these counters were last reset */
	int site_count;
	int16 buckets[SITE_BUCKETS]; /* a hash table of the sites' numbers, from 1 */
	CallSite sites[MAX_CALL_SITES];
	Entry entries[MAX_ENTRIES];
	SiteNames names[MAX_CALL_SITES];
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) ProcessCounters;

typedef struct LockProfile
{
	pg_atomic_uint32 generation; /* goes up when all processes are to reset their counters */
	double pause_cost;			 /* what pausing the clock for a sample still adds to a hold */
	double call_cost;			 /* what counting one call adds to a hold */
	ProcessCounters processes[FLEXIBLE_ARRAY_MEMBER];
} LockProfile;

/* The server's original lock functions. */
typedef struct LockFunctions
{
	bool (*acquire)(LWLock *lock, LWLockMode mode);
	bool (*try_acquire)(LWLock *lock, LWLockMode mode);
	bool (*acquire_or_wait)(LWLock *lock, LWLockMode mode);
	void (*release)(LWLock *lock);
	int (*s_lock)(volatile slock_t *lock, const char *file, int line, const char *func);
} LockFunctions;

/* counting.c */
extern LockProfile *Profile;
extern ProcessCounters *MyCounters;
extern LockFunctions Originals;
extern const char *CountLWLocks(void);
extern const char *CountSpinlocks(void);

/* fast_paths.c */
extern const char *RemoveAllFastPaths(void);
extern const char *FileWithFastPaths(void);

/* holds.c */
extern int64 LockWaits;
extern int TimedHolds;
extern bool Paused;
extern void PauseHolds(void);
extern void ResumeHolds(void);
extern int64 TimePaused(void);
extern void BeginSample(CallSite *site, const volatile void *lock);
extern void NoteCall(const volatile void *lock, bool released);

/* identity.c */
extern uint64 IdentifyLock(const volatile void *lock);

/* overhead.c */
extern void TimeOwnCosts(void);

/* self_tests.c */
extern int CountWalInsertLocks(void);
extern bool SpinlocksAreCounted(void);

/* counter_rows.c */
extern void EmitSites(FunctionCallInfo fcinfo);
extern void EmitEntries(FunctionCallInfo fcinfo);

#endif /* SPINSTRESS_COUNTERS_H */

/*-------------------------------------------------------------------------
 *
 * ledger.h
 *	  What the processes of a server write down while their locks are counted.
 *
 * Each process has a ledger in shared memory, which goes with its PGPROC and which only it
 * writes.  So counting needs no atomic operation, and moves no cache line between CPUs.
 *
 * Every acquisition is counted under its call site.  A random sample of them is also timed, and
 * booked to the very lock that was taken.  A sample's weight is the number of acquisitions
 * that it stands for.  The command reads the ledgers while the clients are at rest.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LEDGER_H
#define SPINSTRESS_LEDGER_H

#include "fmgr.h"
#include "storage/proc.h"

#include "port/compat.h"

#define LEDGER_SITES 1024
#define SITE_BUCKETS (2 * LEDGER_SITES)
#define LEDGER_ENTRIES 8192

/* The tranche of spinlocks, and of the LWLocks for whose names a ledger has no room. */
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

/* The calls from one place, for locks of one tranche, in one way.  Times are in nanoseconds. */
typedef struct CallSite
{
	const void *caller; /* NULL for releases, and for callers that have found no room */
	int32 tranche;
	Access access;
	int64 count;
	int64 next_sample; /* the count at which that is due */
	double weight;	   /* of all samples */
	double held;	   /* the sum of their holds, each times its weight */
	double squares;	   /* likewise of their squares */
	int64 longest;
	int64 calm_holds; /* that have neither slept nor lost time */
	double calm_time; /* their sum */
	int32 period;	  /* the weight of the next sample */
	bool sleeps;	  /* a holder has been seen to give up its CPU */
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
	double variance; /* of that, from the holds that were not timed */
} Entry;

typedef struct Ledger
{
	uint32 turn; /* in which it was begun */
	int site_count;
	int16 buckets[SITE_BUCKETS]; /* a hash table of the sites' numbers, from 1 */
	CallSite sites[LEDGER_SITES];
	Entry entries[LEDGER_ENTRIES];
	SiteNames names[LEDGER_SITES];
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) Ledger;

typedef struct Census
{
	pg_atomic_uint32 turn; /* goes up when all are to count anew */
	double pause_cost;	   /* what a pause of the clock for a sample still adds to a hold */
	double call_cost;	   /* what counting one call adds to it */
	Ledger ledgers[FLEXIBLE_ARRAY_MEMBER];
} Census;

/* The lock functions as they were before they were redirected. */
typedef struct LockFunctions
{
	bool (*acquire)(LWLock *lock, LWLockMode mode);
	bool (*try_acquire)(LWLock *lock, LWLockMode mode);
	bool (*acquire_or_wait)(LWLock *lock, LWLockMode mode);
	void (*release)(LWLock *lock);
	int (*s_lock)(volatile slock_t *lock, const char *file, int line, const char *func);
} LockFunctions;

/* counting.c */
extern Census *TheCensus;
extern Ledger *MyLedger;
extern LockFunctions Uncounted;
extern const char *CountLWLocks(void);
extern const char *CountSpinlocks(void);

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

/* ledger_rows.c */
extern void EmitSites(FunctionCallInfo fcinfo);
extern void EmitEntries(FunctionCallInfo fcinfo);

#endif /* SPINSTRESS_LEDGER_H */

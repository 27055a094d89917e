/*-------------------------------------------------------------------------
 *
 * counters.h
 *	  The counters that each process of a server keeps while its locks are profiled.
 *
 * Each process has its counters in shared memory.  They belong to its PGPROC, and no other process
 * writes them while it has that.  So counting needs no atomic operation, and moves no cache line
 * between CPUs.
 *
 * Every acquisition is counted under its call site.  Each process also times a random sample of
 * its holds, and records them by the individual lock.  A sample's weight is the number of
 * acquisitions that it represents.  The command reads the counters while the clients are idle.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_COUNTERS_H
#define SPINSTRESS_COUNTERS_H

#include "fmgr.h"
#include "storage/lmgr.h"
#include "storage/proc.h"

#include "port/compat.h"

#define MAX_CALL_SITES 1024
#define SITE_BUCKETS (2 * MAX_CALL_SITES)
#define MAX_ENTRIES 8192
#define MAX_FAMILIES_FOLLOWED 4096
#define VERSION_BUCKETS (64 * 1024)
#define VERSIONS_PER_BUCKET 4

/* Used as the tranche of spinlocks, and of other locks once there is no room for more tranches. */
#define NO_TRANCHE (-1)

/* The tranche of pages' locks, which from version 19 on have none of their own. */
#define PAGE_TRANCHE (-2)

typedef enum Access
{
	ACCESS_EXCLUSIVE,
	ACCESS_SHARED,
	ACCESS_TRIED,	  /* exclusive, by LWLockConditionalAcquire() */
	ACCESS_OR_WAIT,	  /* exclusive, by LWLockAcquireOrWait() */
	ACCESS_FOR_GROUP, /* exclusive, by the leader of a group update at commit */
	ACCESS_SPIN,
	ACCESS_RELEASE, /* more of these than of acquisitions show that some were inlined */
	ACCESS_LOCK,	/* of a heavyweight lock, whose type stands in for a tranche */
	ACCESS_ROW		/* of a row, whose table stands in for a tranche */
} Access;

/* What tells one call site from another. */
typedef struct SiteKey
{
	const void *caller; /* NULL for releases, and for callers for which there was no room */
	int32 tranche;
	uint8 access;
	uint8 mode;	   /* the LOCKMODE of a heavyweight lock or a row; otherwise NoLock */
	bool gives_up; /* its caller would not have waited for such a lock */
} SiteKey;

/* The calls from one place, for one tranche and one kind of access.  Times are in nanoseconds. */
typedef struct CallSite
{
	SiteKey key;
	int64 count;
	int64 next_sample; /* the count at which the next sample is due */
	double weight;	   /* of all samples */
	double held;	   /* the sum of their holds, each times its weight */
	double squares;	   /* likewise of their squares */
	int64 samples;
	int64 longest;
	int64 undisturbed_holds; /* those in which the holder neither slept nor lost its CPU */
	double undisturbed_time; /* the sum of those holds */
	int32 period;			 /* the weight of the next sample */
	bool sleeps;			 /* a holder has been seen to give up its CPU */
	bool for_client;		 /* a sample was taken on behalf of a client */
} pg_attribute_aligned(64) CallSite;

typedef struct SiteNames
{
	char lock[NAMEDATALEN];
	char function[MAXPGPATH];
} SiteNames;

/*
 * An individual lock.  A family is a set of locks among which a hot spot may move: the pages or
 * the rows of one relation, or else the locks of one name.
 */
typedef struct Identity
{
	uint64 lock;
	uint64 family;
	LOCKTAG object; /* what it guards; all zeroes if that is not known */
} Identity;

/* An acquisition that has been chosen as a sample. */
typedef struct Sample
{
	CallSite *site;
	int64 weight;
	bool follows; /* another client has just had the same lock; see succession.c */
} Sample;

/* A request for a heavyweight lock or a row, as it was before any wait. */
typedef struct LockRequest
{
	Identity identity;
	bool follows;
	double began; /* when its hold has begun; NAN if it does so when it is counted */
} LockRequest;

/*
 * The samples of one lock, at one call site, for one client.  A sample that follows another client
 * is also added to a "moving" entry, which stands for whichever lock of its family is in use.
 */
typedef struct Entry
{
	uint64 lock;
	int32 client; /* see MyClient() */
	int16 site;
	bool moving;
	int64 samples; /* 0 if the entry is free */
	double weight;
	double held;
	LOCKTAG object; /* of the latest sample */
} Entry;

typedef struct ProcessCounters
{
	uint32 generation; /* in which these counters were last reset */
	int site_count;
	int client; /* of the process that has the PGPROC now */

	/* The spinlock that this process has acquired last, and where; see spinlock_holds.c. */
	const volatile slock_t *volatile last_spinlock;
	CallSite *volatile last_spinlock_site;

	int16 buckets[SITE_BUCKETS]; /* a hash table of the sites' numbers, from 1 */
	CallSite sites[MAX_CALL_SITES];
	Entry entries[MAX_ENTRIES];
	SiteNames names[MAX_CALL_SITES];
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) ProcessCounters;

/* The latest exclusive acquisitions in one family of locks; see succession.c. */
typedef struct Succession
{
	pg_atomic_uint64 latest;
	pg_atomic_uint64 earlier; /* the latest of the client before that one */
} Succession;

/* The row that a version belongs to; see row_locks.c. */
typedef struct RowVersion
{
	uint64 version;
	uint64 row;
} RowVersion;

typedef struct VersionBucket
{
	uint32 added; /* so far; each new version replaces the oldest */
	RowVersion versions[VERSIONS_PER_BUCKET];
} VersionBucket;

typedef struct LockProfile
{
	pg_atomic_uint32 generation; /* goes up when all processes are to reset their counters */
	bool follows_clients;		 /* is "successions" to be kept up to date? */
	double pause_cost;			 /* what pausing the clock for a sample still adds to a hold */
	double call_cost;			 /* what counting one call adds to a hold */
	Succession successions[MAX_FAMILIES_FOLLOWED];
	VersionBucket version_buckets[VERSION_BUCKETS];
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

typedef struct CountedInQuery
{
	bool table;
	bool page; /* by page_locks.c */
	bool row;
} CountedInQuery;

/*
 * The parameters of the heavyweight locks' functions change from one version to the next, but not
 * the first few, which are all that we read.  So our replacements take more parameters than any
 * version has, and pass them all on.  On x86-64 and ARM64, every parameter that is an integer or a
 * pointer has a word of its own, and a function ignores surplus ones.
 */
#define FURTHER_PARAMETERS \
	uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, \
		uintptr_t h, uintptr_t i, uintptr_t j
#define FURTHER_ARGUMENTS a, b, c, d, e, f, g, h, i, j

/* clients.c */
extern int MyClient(void);

/* counting.c */
extern LockFunctions Originals;
extern const char *CountLWLocks(void);
extern const char *CountSpinlocks(void);

/* fast_paths.c */
extern const char *RemoveAllFastPaths(void);
extern const char *FileWithFastPaths(void);

/* heavyweight_locks.c */
extern const char *CountHeavyweightLocks(void);
extern double HeavyweightClock(void);
extern void CountHeavyweight(SiteKey key, const char *func, LockRequest request);

/* holds.c */
extern int64 LockWaits;
extern int TimedHolds;
extern bool Paused;
extern void PauseHolds(void);
extern void ResumeHolds(void);
extern int64 TimePaused(void);
extern void NoteAcquisition(CallSite *site, const volatile void *lock);
extern void NoteCall(const volatile void *lock, bool released);

/* identity.c */
extern Identity IdentifyLock(const CallSite *site, const volatile void *lock);
extern Identity IdentifyHeavyweightLock(const LOCKTAG *tag);

/* overhead.c */
extern void TimeOwnCosts(void);

/* page_locks.c */
extern const char *CountPageLocks(void);

/* row_locks.c */
extern const char *CountRowLocks(void);

/* samples.c */
extern Sample ChooseSample(CallSite *site, double period, bool follows);
extern double UsualPeriod(const CallSite *site, double short_hold);
extern void RecordSample(Sample sample, const Identity *identity, double length);

/* self_tests.c */
extern int CountWalInsertLocks(void);
extern bool SpinlocksAreCounted(void);
extern CountedInQuery TestQuery(void);

/* sites.c */
extern LockProfile *Profile;
extern ProcessCounters *MyCounters;
extern uint32 MyGeneration;
extern void PrepareCounters(void);
extern void AttachCounters(void);
extern int16 MakeSite(SiteKey key, const char *func);
extern List *ListCounters(void);

/* spinlock_holds.c */
extern void EmitSpinlockHolds(FunctionCallInfo fcinfo, int64 duration);

/* succession.c */
extern bool FollowsAnotherClient(const Identity *identity);

/* counter_rows.c */
extern void EmitSites(FunctionCallInfo fcinfo);
extern void EmitEntries(FunctionCallInfo fcinfo);

#endif /* SPINSTRESS_COUNTERS_H */

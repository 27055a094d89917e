/*-------------------------------------------------------------------------
 *
 * entry_points.c
 *	  Starts the counting of locks, and has the SQL functions by which the command reads it.
 *
 * The command's Lockstat/Counters.pm declares these functions in a throwaway server.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/clock.h"
#include "profile/counters.h"
#include "profile/entry_points.h"
#include "profile/lines/entry_points.h"
#include "shared/rows.h"
#include "swap/entry_points.h"

/* This file is compiled with hidden names, but the server has to find these. */
#pragma GCC visibility push(default)
PG_FUNCTION_INFO_V1(spinstress_coverage);
PG_FUNCTION_INFO_V1(spinstress_reset_counters);
PG_FUNCTION_INFO_V1(spinstress_sites);
PG_FUNCTION_INFO_V1(spinstress_entries);
PG_FUNCTION_INFO_V1(spinstress_spinlock_holds);
#pragma GCC visibility pop

/* Why these locks cannot be counted; NULL if they can. */
static const char *LWLockFailure = NOT_PRELOADED;
static const char *SpinlockFailure;
static const char *PageFailure;
static const char *HeavyweightFailure;
static const char *RowFailure;

/* Redirect the server's lock functions to ours, which count.  Call this in the postmaster. */
void
StartProfile(void)
{
	PrepareCounters();
	LWLockFailure = CountLWLocks();
	if (LWLockFailure)
		return;

	PrepareWriteCounting(MyClient);
	SpinlockFailure = CountSpinlocks();
	PageFailure = CountPageLocks();
	HeavyweightFailure = CountHeavyweightLocks();
	RowFailure = HeavyweightFailure ? HeavyweightFailure : CountRowLocks();
}

static void
RequireCounting(void)
{
	if (LWLockFailure)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this server's locks cannot be counted, because %s", LWLockFailure));
}

/*
 * spinstress_coverage() tests that LWLocks are counted, and fails if they are not.  It discards
 * what has been counted so far.
 *
 * It returns the reasons if spinlocks, pages' locks, heavyweight locks or rows are not counted, a
 * file in which only some spinlocks are, and the number of locks in four partitioned tranches.
 */
Datum
spinstress_coverage(PG_FUNCTION_ARGS)
{
	int wal_insert_locks = LWLockFailure ? 0 : CountWalInsertLocks();
	CountedInQuery counted;
	StressRow row = {0};

	if (LWLockFailure == NULL && wal_insert_locks == 0)
		LWLockFailure =
			"it does not call LWLockAcquire() and LWLockRelease(), which may have been inlined";
	RequireCounting();
	if (SpinlockFailure == NULL && !SpinlocksAreCounted())
		SpinlockFailure = "their code does not lead from an inline exchange to s_lock()";

	counted = TestQuery();
	if (PageFailure == NULL && BUFFERS_HAVE_OWN_LOCKS && !counted.page)
		PageFailure = "LockBufferInternal() is not called";
	if (HeavyweightFailure == NULL && !counted.table)
		HeavyweightFailure = "LockAcquireExtended() is not called";
	if (RowFailure == NULL && !counted.row)
		RowFailure = "heap_lock_tuple() is not called";
	TimeOwnCosts();

	PutText(&row, SpinlockFailure);
	PutText(&row, PageFailure);
	PutText(&row, HeavyweightFailure);
	PutText(&row, RowFailure);
	PutText(&row, FileWithFastPaths());
	PutInt(&row, wal_insert_locks);
	PutInt(&row, NUM_LOCK_PARTITIONS);
	PutInt(&row, NUM_BUFFER_PARTITIONS);
	PutInt(&row, NUM_PREDICATELOCK_PARTITIONS);
	return SingleRow(fcinfo, &row);
}

/*
 * spinstress_reset_counters(follow_clients) makes each process reset its counters when it next
 * takes a lock.  The argument turns succession.c on or off.
 */
Datum
spinstress_reset_counters(PG_FUNCTION_ARGS)
{
	RequireCounting();
	Profile->follows_clients = PG_GETARG_BOOL(0);
	(void) pg_atomic_fetch_add_u32(&Profile->generation, 1);
	PG_RETURN_VOID();
}

/* spinstress_sites() returns what all other processes have counted since the reset. */
Datum
spinstress_sites(PG_FUNCTION_ARGS)
{
	RequireCounting();
	BeginRows(fcinfo);
	EmitSites(fcinfo);
	return (Datum) 0;
}

/* spinstress_entries() returns their samples for each individual lock. */
Datum
spinstress_entries(PG_FUNCTION_ARGS)
{
	RequireCounting();
	BeginRows(fcinfo);
	EmitEntries(fcinfo);
	return (Datum) 0;
}

/* spinstress_spinlock_holds(seconds) watches their spinlocks for so long, and returns the holds. */
Datum
spinstress_spinlock_holds(PG_FUNCTION_ARGS)
{
	RequireCounting();
	BeginRows(fcinfo);
	EmitSpinlockHolds(fcinfo, (int64) (PG_GETARG_FLOAT8(0) * NS_PER_SEC));
	return (Datum) 0;
}

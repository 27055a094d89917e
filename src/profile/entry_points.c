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

#include "profile/counters.h"
#include "profile/entry_points.h"
#include "shared/rows.h"
#include "swap/entry_points.h"

/* This file is compiled with hidden names, but the server has to find these. */
#pragma GCC visibility push(default)
PG_FUNCTION_INFO_V1(spinstress_coverage);
PG_FUNCTION_INFO_V1(spinstress_reset_counters);
PG_FUNCTION_INFO_V1(spinstress_sites);
PG_FUNCTION_INFO_V1(spinstress_entries);
#pragma GCC visibility pop

/* Why these locks cannot be counted; NULL if they can. */
static const char *LWLockFailure = NOT_PRELOADED;
static const char *SpinlockFailure = NOT_PRELOADED;

/* Redirect the server's lock functions to ours, which count.  Call this in the postmaster. */
void
StartProfile(void)
{
	LWLockFailure = CountLWLocks();
	SpinlockFailure = LWLockFailure ? LWLockFailure : CountSpinlocks();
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
 * It returns the reason if spinlocks are not counted, a file in which only some of them are,
 * whether buffers have content locks that are not LWLocks, and the number of locks in each of four
 * partitioned tranches.
 */
Datum
spinstress_coverage(PG_FUNCTION_ARGS)
{
	int wal_insert_locks = LWLockFailure ? 0 : CountWalInsertLocks();
	StressRow row = {0};

	if (LWLockFailure == NULL && wal_insert_locks == 0)
		LWLockFailure =
			"it does not call LWLockAcquire() and LWLockRelease(), which may have been inlined";
	RequireCounting();
	if (SpinlockFailure == NULL && !SpinlocksAreCounted())
		SpinlockFailure = "their code does not lead from an inline exchange to s_lock()";
	TimeOwnCosts();

	PutText(&row, SpinlockFailure);
	PutText(&row, FileWithFastPaths());
	PutDatum(&row, BoolGetDatum(BUFFERS_HAVE_OWN_LOCKS), true);
	PutInt(&row, wal_insert_locks);
	PutInt(&row, NUM_LOCK_PARTITIONS);
	PutInt(&row, NUM_BUFFER_PARTITIONS);
	PutInt(&row, NUM_PREDICATELOCK_PARTITIONS);
	return SingleRow(fcinfo, &row);
}

/* spinstress_reset_counters() makes each process reset its counters when it next takes a lock. */
Datum
spinstress_reset_counters(PG_FUNCTION_ARGS)
{
	RequireCounting();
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

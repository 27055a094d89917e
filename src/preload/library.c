/*-------------------------------------------------------------------------
 *
 * library.c
 *	  Start-up of spinstress_swap, which swaps a server's waiting strategy or counts its locks.
 *
 * This is a library of its own, and no part of the extension.  It acts only in a cluster that the
 * command has marked as one to throw away, and changes the server's code only if it is preloaded
 * there.  Strategies can then take turns in that server.  With the setting spinstress_swap.count,
 * every lock is counted instead.  When builds are compared, they keep their code, and load the
 * library only to warm up their tables.
 *
 * The command's modules declare the library's SQL functions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "fmgr.h"
#include "utils/builtins.h"

#include "shared/rows.h"
#include "swap/control_block.h"
#include "swap/code.h"
#include "profile/counters.h"
#include "swap/self_tests.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(spinstress_wait_by);
PG_FUNCTION_INFO_V1(spinstress_waits);
PG_FUNCTION_INFO_V1(spinstress_has_lwlock);
PG_FUNCTION_INFO_V1(spinstress_coverage);
PG_FUNCTION_INFO_V1(spinstress_reset_counters);
PG_FUNCTION_INFO_V1(spinstress_sites);
PG_FUNCTION_INFO_V1(spinstress_entries);
PG_FUNCTION_INFO_V1(spinstress_warm_up);

extern ENTRY_POINT void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */

/* A file in the data directory. */
#define THROWAWAY_MARK "spinstress_throwaway"

#define NOT_PRELOADED "spinstress_swap was not preloaded into a throwaway cluster for that"

static bool IsThrowaway;
static bool Counts;

/* Why this server cannot use another strategy, or have those locks counted; NULL if it can. */
static const char *SwapFailures[LOCK_KINDS] = {NOT_PRELOADED, NOT_PRELOADED};
static const char *LWLockFailure = NOT_PRELOADED;
static const char *SpinlockFailure = NOT_PRELOADED;

static bool Untested;	 /* the code is redirected, but the self-tests have not run yet */
static bool CoversLoops; /* the waits for buffer headers are redirected too */

void
_PG_init(void)
{
	DefineCustomBoolVariable("spinstress_swap.count", "Counts every lock, if the server starts so.",
							 NULL, &Counts, false, PGC_SIGHUP, 0, NULL, NULL, NULL);

	IsThrowaway = access(THROWAWAY_MARK, F_OK) == 0;
	if (!IsThrowaway)
		ereport(WARNING,
				errmsg("spinstress_swap does nothing in this server"),
				errhint("It is only for the throwaway clusters that spinstress runs pgbench on."));
	else if (process_shared_preload_libraries_in_progress && Counts)
	{
		LWLockFailure = CountLWLocks();
		SpinlockFailure = LWLockFailure ? LWLockFailure : CountSpinlocks();
	}
	else if (process_shared_preload_libraries_in_progress)
	{
		Untested = true;
		MapControlBlock();
		SwapFailures[KIND_SPINLOCK] = SwapSpinlockWaits();
		SwapFailures[KIND_LWLOCK] = SwapLWLockWaits();
	}
}

/*
 * Return why a kind of lock cannot use another strategy, or NULL if it can.  The first call in a
 * connection runs the self-tests.
 */
static const char *
WhyNotSwapped(LockKind kind)
{
	if (Untested)
	{
		if (SwapFailures[KIND_SPINLOCK] == NULL && !SpinningIsSwapped(false))
			SwapFailures[KIND_SPINLOCK] =
				"its waits for a spinlock do not call s_lock(), which may have been inlined";
		if (SwapFailures[KIND_LWLOCK] == NULL && !LWLocksAreSwapped())
			SwapFailures[KIND_LWLOCK] =
				"it does not call LWLockAcquire(), which may have been inlined";
		CoversLoops = SwapFailures[KIND_SPINLOCK] == NULL && SpinningIsSwapped(true);
		Untested = false;
	}
	if (kind == KIND_LWLOCK && SwapFailures[kind] == NULL && Control->missed_sleep)
		return "its waits for an LWLock do not call PGSemaphoreLock(), which may have been inlined";
	return SwapFailures[kind];
}

/*
 * spinstress_wait_by(lock, fields, candidate) sets the strategy, and resets the counts of waits.
 * It takes two columns of _spinstress_ways(), and the candidate's number.
 */
Datum
spinstress_wait_by(PG_FUNCTION_ARGS)
{
	const char *lock = text_to_cstring(PG_GETARG_TEXT_PP(0));
	const bytea *fields = PG_GETARG_BYTEA_PP(1);
	WaitStrategy strategy = {strcmp(lock, "lwlock") == 0 ? KIND_LWLOCK : KIND_SPINLOCK,
							 strcmp(lock, "ttas") == 0, PG_GETARG_INT32(2)};

	if (WhyNotSwapped(strategy.kind))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this server cannot be measured in slices, because %s", WhyNotSwapped(strategy.kind)),
				Control == NULL ? 0 : errhint("Build a server with \"spinstress patch\", and compare it with \"spinstress builds --pgbench\"."));
	memcpy(&strategy.options, VARDATA_ANY(fields),
		   Min(VARSIZE_ANY_EXHDR(fields), sizeof(LockOptions)));
	SetStrategy(&strategy);
	PG_RETURN_VOID();
}

/*
 * spinstress_waits() returns JSON on how the clients have waited since the strategy was set, for
 * each kind of lock that is swapped.
 */
Datum
spinstress_waits(PG_FUNCTION_ARGS)
{
	StringInfoData json;

	initStringInfo(&json);
	for (LockKind kind = 0; kind < LOCK_KINDS; kind++)
	{
		if (WhyNotSwapped(kind))
			continue;
		appendStringInfoString(&json, json.len > 0 ? "," : "");
		if (kind == KIND_LWLOCK)
			appendStringInfoString(&json, "\"lwlock\":{");
		else
			appendStringInfo(&json, "\"spinlock\":{\"covers_loops\":%d,", CoversLoops);
		AppendWaits(&json, kind);
		appendStringInfoChar(&json, '}');
	}
	return CStringGetTextDatum(psprintf("{%s}", json.data));
}

/* spinstress_has_lwlock(name) tells whether there is such a built-in tranche, ignoring case. */
Datum
spinstress_has_lwlock(PG_FUNCTION_ARGS)
{
	const char *wanted = text_to_cstring(PG_GETARG_TEXT_PP(0));

	for (int tranche = 0; tranche < LWTRANCHE_FIRST_USER_DEFINED; tranche++)
		if (pg_strcasecmp(TrancheName(tranche), wanted) == 0)
			PG_RETURN_BOOL(true);
	PG_RETURN_BOOL(false);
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

/* spinstress_warm_up(relation, log_pages) */
Datum
spinstress_warm_up(PG_FUNCTION_ARGS)
{
	if (IsThrowaway)
		WarmUpRelation(PG_GETARG_OID(0), PG_GETARG_BOOL(1));
	PG_RETURN_VOID();
}

/*-------------------------------------------------------------------------
 *
 * library.c
 *	  spinstress_swap: swaps a server's way of waiting, or counts its locks.
 *
 * This is a library of its own, and no part of the extension.  It acts only in a cluster that
 * the command has marked as one to throw away, and changes the server's code only if it is
 * preloaded there.  Strategies can then take turns as its way of waiting.  With the setting
 * spinstress_swap.count, every lock is counted instead.  Builds that take turns keep their code,
 * and load it just to warm up.  The command's modules declare the functions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "fmgr.h"
#include "utils/builtins.h"

#include "shared/rows.h"
#include "swap/board.h"
#include "swap/code.h"
#include "profile/ledger.h"
#include "swap/proofs.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(spinstress_wait_by);
PG_FUNCTION_INFO_V1(spinstress_waits);
PG_FUNCTION_INFO_V1(spinstress_has_lwlock);
PG_FUNCTION_INFO_V1(spinstress_coverage);
PG_FUNCTION_INFO_V1(spinstress_count_anew);
PG_FUNCTION_INFO_V1(spinstress_sites);
PG_FUNCTION_INFO_V1(spinstress_entries);
PG_FUNCTION_INFO_V1(spinstress_warm_up);

extern ENTRY_POINT void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */

/* A file in the data directory. */
#define THROWAWAY_MARK "spinstress_throwaway"

#define NOT_PRELOADED "spinstress_swap was not preloaded into a throwaway cluster for that"

static bool IsThrowaway;
static bool Counts;

/* Why this server cannot wait in another way, or have those locks counted; NULL if it can. */
static const char *Obstacles[LOCK_KINDS] = {NOT_PRELOADED, NOT_PRELOADED};
static const char *LWLockObstacle = NOT_PRELOADED;
static const char *SpinlockObstacle = NOT_PRELOADED;

static bool Unproven;	 /* the waiting is to be ours, but nothing has shown that it is */
static bool CoversLoops; /* so is that of buffer headers */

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
		LWLockObstacle = CountLWLocks();
		SpinlockObstacle = LWLockObstacle ? LWLockObstacle : CountSpinlocks();
	}
	else if (process_shared_preload_libraries_in_progress)
	{
		Unproven = true;
		MapBoard();
		Obstacles[KIND_SPINLOCK] = SwapSpinlockWaits();
		Obstacles[KIND_LWLOCK] = SwapLWLockWaits();
	}
}

/* Say why a kind of lock cannot wait in another way, or NULL.  The first call of a connection
 * proves the swap. */
static const char *
SwapObstacle(LockKind kind)
{
	if (Unproven)
	{
		if (Obstacles[KIND_SPINLOCK] == NULL && !SpinningIsSwapped(false))
			Obstacles[KIND_SPINLOCK] =
				"its waits for a spinlock do not call s_lock(), which may have been inlined";
		if (Obstacles[KIND_LWLOCK] == NULL && !LWLocksAreSwapped())
			Obstacles[KIND_LWLOCK] =
				"it does not call LWLockAcquire(), which may have been inlined";
		CoversLoops = Obstacles[KIND_SPINLOCK] == NULL && SpinningIsSwapped(true);
		Unproven = false;
	}
	if (kind == KIND_LWLOCK && Obstacles[kind] == NULL && TheBoard->missed_sleep)
		return "its waits for an LWLock do not call PGSemaphoreLock(), which may have been inlined";
	return Obstacles[kind];
}

/* spinstress_wait_by(lock, fields, candidate) takes two columns of _spinstress_ways(), and a number
 * for that way. */
Datum
spinstress_wait_by(PG_FUNCTION_ARGS)
{
	const char *lock = text_to_cstring(PG_GETARG_TEXT_PP(0));
	const bytea *fields = PG_GETARG_BYTEA_PP(1);
	Way way = {strcmp(lock, "lwlock") == 0 ? KIND_LWLOCK : KIND_SPINLOCK, strcmp(lock, "ttas") == 0,
			   PG_GETARG_INT32(2)};

	if (SwapObstacle(way.kind))
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this server cannot be measured in slices, because %s", SwapObstacle(way.kind)),
				TheBoard == NULL ? 0 : errhint("Build a server with \"spinstress patch\", and compare it with \"spinstress builds --pgbench\"."));
	memcpy(&way.options, VARDATA_ANY(fields), Min(VARSIZE_ANY_EXHDR(fields), sizeof(LockOptions)));
	BeginTurn(&way);
	PG_RETURN_VOID();
}

/* spinstress_waits() tells how the clients have waited since then, for each kind of lock that is
 * swapped. */
Datum
spinstress_waits(PG_FUNCTION_ARGS)
{
	StringInfoData json;

	initStringInfo(&json);
	for (LockKind kind = 0; kind < LOCK_KINDS; kind++)
	{
		if (SwapObstacle(kind))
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

/* spinstress_has_lwlock(name) tells whether the server itself has such a tranche, whatever the
 * case. */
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
	if (LWLockObstacle)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this server's locks cannot be counted, because %s", LWLockObstacle));
}

/*
 * spinstress_coverage() proves that LWLocks are counted, or fails.  It returns why spinlocks are
 * not, a file in which some are not, whether buffers have locks that are no LWLocks, and how many
 * locks there are of some names.  What has been counted so far is lost.
 */
Datum
spinstress_coverage(PG_FUNCTION_ARGS)
{
	int wal_insert_locks = LWLockObstacle ? 0 : CountWalInsertLocks();
	StressRow row = {0};

	if (LWLockObstacle == NULL && wal_insert_locks == 0)
		LWLockObstacle =
			"it does not call LWLockAcquire() and LWLockRelease(), which may have been inlined";
	RequireCounting();
	if (SpinlockObstacle == NULL && !SpinlocksAreCounted())
		SpinlockObstacle = "their code does not lead from an inline exchange to s_lock()";
	TimeOwnCosts();

	PutText(&row, SpinlockObstacle);
	PutText(&row, FileWithFirstTries());
	PutDatum(&row, BoolGetDatum(BUFFERS_HAVE_OWN_LOCKS), true);
	PutInt(&row, wal_insert_locks);
	PutInt(&row, NUM_LOCK_PARTITIONS);
	PutInt(&row, NUM_BUFFER_PARTITIONS);
	PutInt(&row, NUM_PREDICATELOCK_PARTITIONS);
	return SingleRow(fcinfo, &row);
}

/* spinstress_count_anew() has each process empty its ledger when it next takes a lock. */
Datum
spinstress_count_anew(PG_FUNCTION_ARGS)
{
	RequireCounting();
	(void) pg_atomic_fetch_add_u32(&TheCensus->turn, 1);
	PG_RETURN_VOID();
}

/* spinstress_sites() returns what all other processes have counted since then. */
Datum
spinstress_sites(PG_FUNCTION_ARGS)
{
	RequireCounting();
	BeginRows(fcinfo);
	EmitSites(fcinfo);
	return (Datum) 0;
}

/* spinstress_entries() returns their samples, lock by lock. */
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

/*-------------------------------------------------------------------------
 *
 * entry_points.c
 *	  Starts the swap, and has the SQL functions by which the command chooses a strategy.
 *
 * The command's Comparison/Strategies.pm declares these functions in a throwaway server.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"

#include "swap/code.h"
#include "swap/control_block.h"
#include "swap/entry_points.h"

/* This file is compiled with hidden names, but the server has to find these. */
#pragma GCC visibility push(default)
PG_FUNCTION_INFO_V1(spinstress_wait_by);
PG_FUNCTION_INFO_V1(spinstress_waits);
PG_FUNCTION_INFO_V1(spinstress_has_lwlock);
#pragma GCC visibility pop

/* Why each kind of lock cannot use another strategy; NULL if it can. */
static const char *SwapFailures[LOCK_KINDS] = {NOT_PRELOADED, NOT_PRELOADED};

static bool Untested;	 /* the code is redirected, but the self-tests have not run yet */
static bool CoversLoops; /* the waits for buffer headers are redirected too */

/* Redirect the server's waits to our code.  Call this in the postmaster. */
void
StartSwap(void)
{
	Untested = true;
	MapControlBlock();
	SwapFailures[KIND_SPINLOCK] = SwapSpinlockWaits();
	SwapFailures[KIND_LWLOCK] = SwapLWLockWaits();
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
	WaitStrategy strategy = {.kind = strcmp(lock, "lwlock") == 0 ? KIND_LWLOCK : KIND_SPINLOCK,
							 .ttas = strcmp(lock, "ttas") == 0,
							 .candidate = PG_GETARG_INT32(2)};
	const char *failure = WhyNotSwapped(strategy.kind);

	if (failure)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this server cannot be measured in slices, because %s", failure),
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

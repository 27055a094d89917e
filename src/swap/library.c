/*-------------------------------------------------------------------------
 *
 * library.c
 *	  spinstress_swap: lets strategies take turns as a server's own way of waiting.
 *
 * This is a library of its own, and no part of the extension.  It acts only in a cluster that
 * the command has marked as one to throw away, and changes the server's code only if it is
 * preloaded there.  Builds that take turns keep their code, and load it just to warm up.
 * The modules in perl/Spinstress/Server/ declare the functions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "fmgr.h"
#include "utils/builtins.h"

#include "swap/board.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(spinstress_wait_by);
PG_FUNCTION_INFO_V1(spinstress_waits);
PG_FUNCTION_INFO_V1(spinstress_warm_up);

extern ENTRY_POINT void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */

/* A file in the data directory. */
#define THROWAWAY_MARK "spinstress_throwaway"

static bool IsThrowaway;

/* Why this server cannot wait in another way; NULL if it can. */
static const char *Obstacle = "spinstress_swap was not preloaded into a throwaway cluster";
static bool Unproven; /* s_lock() is to be ours, but no wait has shown that it is */

void
_PG_init(void)
{
	IsThrowaway = access(THROWAWAY_MARK, F_OK) == 0;
	if (!IsThrowaway)
		ereport(WARNING,
				errmsg("spinstress_swap does nothing in this server"),
				errhint("It is only for the throwaway clusters that spinstress runs pgbench on."));
	else if (process_shared_preload_libraries_in_progress)
	{
		Unproven = true;
		Obstacle = SetUpBoard();
		if (Obstacle == NULL)
			Obstacle = RedirectSLock();
	}
}

static void
RequireSwap(void)
{
	if (Obstacle == NULL && Unproven && !ServerReachesUs())
		Obstacle = "its waits for a spinlock do not call s_lock(), which may have been inlined";
	if (Obstacle)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("this server cannot be measured in slices, because %s", Obstacle),
				!Unproven ? 0 : errhint("Build a server with \"spinstress patch\", and compare it with \"spinstress builds --pgbench\"."));
	Unproven = false;
}

/*
 * spinstress_wait_by(lock, fields) takes two columns of _spinstress_ways().  The first
 * call of a connection proves the swap.
 */
Datum
spinstress_wait_by(PG_FUNCTION_ARGS)
{
	Way way = {.ttas = strcmp(text_to_cstring(PG_GETARG_TEXT_PP(0)), "ttas") == 0};
	const bytea *fields = PG_GETARG_BYTEA_PP(1);

	RequireSwap();
	memcpy(&way.options, VARDATA_ANY(fields), Min(VARSIZE_ANY_EXHDR(fields), sizeof(LockOptions)));
	BeginTurn(&way);
	PG_RETURN_VOID();
}

/* spinstress_waits() tells how the clients have waited since then. */
Datum
spinstress_waits(PG_FUNCTION_ARGS)
{
	RequireSwap();
	return CStringGetTextDatum(DescribeWaits());
}

/* spinstress_warm_up(relation, log_pages) */
Datum
spinstress_warm_up(PG_FUNCTION_ARGS)
{
	if (IsThrowaway)
		WarmUpRelation(PG_GETARG_OID(0), PG_GETARG_BOOL(1));
	PG_RETURN_VOID();
}

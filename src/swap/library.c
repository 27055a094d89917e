/*-------------------------------------------------------------------------
 *
 * library.c
 *	  spinstress_swap: lets strategies take turns as a server's own way of waiting.
 *
 * This is a library of its own, and no part of the extension.  It changes the server's
 * code, so it acts only if it is preloaded into a cluster that the command has marked as
 * one to throw away.  perl/Spinstress/Server/Load.pm does that, and declares the function.
 * Where builds take turns, each keeps its code, and the library only counts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "swap/board.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(spinstress_slice);

extern ENTRY_POINT void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */

/* Files in the data directory. */
#define THROWAWAY_MARK "spinstress_throwaway"
#define COUNT_ONLY_MARK "spinstress_count_only"

/* Why this server can have no slices; NULL if it can. */
static const char *Obstacle = "spinstress_swap was not preloaded into a throwaway cluster";
static bool Unproven; /* s_lock() is to be ours, but no wait has shown that it is */

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress || access(THROWAWAY_MARK, F_OK) != 0)
	{
		ereport(WARNING,
				errmsg("spinstress_swap does nothing in this server"),
				errhint("It is only for the throwaway clusters that spinstress runs pgbench on."));
		return;
	}

	Obstacle = SetUpBoard();
	Unproven = Obstacle == NULL && access(COUNT_ONLY_MARK, F_OK) != 0;
	if (Unproven)
		Obstacle = RedirectSLock();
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
 * spinstress_slice(lock, fields, duration) takes two columns of _spinstress_ways(),
 * and returns what RefereeSlice() does.  The first call of a connection proves the swap.
 */
Datum
spinstress_slice(PG_FUNCTION_ARGS)
{
	Way way = {.ttas = strcmp(text_to_cstring(PG_GETARG_TEXT_PP(0)), "ttas") == 0};
	const bytea *fields = PG_GETARG_BYTEA_PP(1);

	RequireSwap();
	memcpy(&way.options, VARDATA_ANY(fields), Min(VARSIZE_ANY_EXHDR(fields), sizeof(LockOptions)));
	return CStringGetTextDatum(RefereeSlice(&way, PG_GETARG_INTERVAL_P(2)->time * NS_PER_USEC));
}

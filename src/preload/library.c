/*-------------------------------------------------------------------------
 *
 * library.c
 *	  Start-up of spinstress_swap, which swaps a server's waiting strategy or counts its locks.
 *
 * This is a library of its own, and no part of the extension.  It acts only in a cluster that the
 * command has marked as one to throw away, and changes the server's code only if it is preloaded
 * there.  Strategies can then take turns in that server.  With the setting spinstress_swap.count,
 * every lock is counted instead.  When builds are compared, they keep their code, and load the
 * library only to prewarm their tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "port/compat.h"
#include "profile/entry_points.h"
#include "swap/entry_points.h"

PG_MODULE_MAGIC;

extern ENTRY_POINT void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */

/* The command creates this file in the data directory of a throwaway cluster. */
#define THROWAWAY_MARK "spinstress_throwaway"

static bool CountLocks;

void
_PG_init(void)
{
	DefineCustomBoolVariable("spinstress_swap.count",
							 "Counts every lock, if it is on when the server starts.", NULL,
							 &CountLocks, false, PGC_SIGHUP, 0, NULL, NULL, NULL);

	if (access(THROWAWAY_MARK, F_OK) != 0)
	{
		ereport(WARNING,
				errmsg("spinstress_swap does nothing in this server"),
				errhint("It is only for the throwaway clusters that spinstress runs pgbench on."));
		return;
	}

	AllowPrewarming();
	if (!process_shared_preload_libraries_in_progress)
		return;

	if (CountLocks)
		StartProfile();
	else
		StartSwap();
}

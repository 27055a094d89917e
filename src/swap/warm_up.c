/*-------------------------------------------------------------------------
 *
 * warm_up.c
 *	  After a restart, brings a relation into the state that it has in a long run.
 *
 * In a long run its pages are in shared buffers, and each backend has them in its page table.
 * Also, most changes then need no full-page image in the WAL, since they are not the first to
 * their page after a checkpoint.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xloginsert.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "swap/entry_points.h"

/* This file is compiled with hidden names, but the server has to find this one. */
#pragma GCC visibility push(default)
PG_FUNCTION_INFO_V1(spinstress_warm_up);
#pragma GCC visibility pop

#define SMALLEST_MEMORY_PAGE 4096

static bool IsAllowed;

/* Call this only in a throwaway cluster.  Anywhere else, spinstress_warm_up() does nothing. */
void
AllowWarmUp(void)
{
	IsAllowed = true;
}

/*
 * Read and touch every page, and on request write its image to the WAL.  It is no error if the
 * load has dropped the relation.
 */
static void
WarmUpRelation(Oid relation, bool log_pages)
{
	Relation rel = try_relation_open(relation, AccessShareLock);
	BlockNumber blocks;

	if (rel == NULL)
		return;

	blocks = Min(RelationGetNumberOfBlocks(rel), (BlockNumber) NBuffers);
	for (BlockNumber block = 0; block < blocks; block++)
	{
		Buffer buffer = ReadBuffer(rel, block);
		const volatile char *page = BufferGetBlock(buffer);

		for (int offset = 0; offset < BLCKSZ; offset += SMALLEST_MEMORY_PAGE)
			(void) page[offset];
		ReleaseBuffer(buffer);
		CHECK_FOR_INTERRUPTS();
	}
	if (log_pages && RelationNeedsWAL(rel))
		log_newpage_range(rel, MAIN_FORKNUM, 0, blocks, false);
	relation_close(rel, AccessShareLock);
}

/* spinstress_warm_up(relation, log_pages) */
Datum
spinstress_warm_up(PG_FUNCTION_ARGS)
{
	if (IsAllowed)
		WarmUpRelation(PG_GETARG_OID(0), PG_GETARG_BOOL(1));
	PG_RETURN_VOID();
}

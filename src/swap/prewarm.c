/*-------------------------------------------------------------------------
 *
 * prewarm.c
 *	  Reads a relation into shared buffers, and into the calling backend's page table.
 *
 * After a restart, that takes much less time than running a load until it has read its tables.
 * The command relies on it only where a trial shows the same throughput as a long run.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "swap/entry_points.h"

/* This file is compiled with hidden names, but the server has to find this one. */
#pragma GCC visibility push(default)
PG_FUNCTION_INFO_V1(spinstress_prewarm);
#pragma GCC visibility pop

#define SMALLEST_MEMORY_PAGE 4096

static bool IsAllowed;

/* Call this only in a throwaway cluster.  Anywhere else, spinstress_prewarm() does nothing. */
void
AllowPrewarming(void)
{
	IsAllowed = true;
}

/* Read and touch every page.  It is no error if the load has dropped the relation. */
static void
PrewarmRelation(Oid relation)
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
	relation_close(rel, AccessShareLock);
}

/* spinstress_prewarm(relation) */
Datum
spinstress_prewarm(PG_FUNCTION_ARGS)
{
	if (IsAllowed)
		PrewarmRelation(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

/*-------------------------------------------------------------------------
 *
 * warm_up.c
 *	  Brings a relation of a server that has just started into the state of a long run.
 *
 * In a long run its pages are in shared buffers, and each backend has them in its page table.
 * Most changes are also not a page's first since the last checkpoint, which logs all of it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xloginsert.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "swap/board.h"

#define SMALLEST_MEMORY_PAGE 4096

/* Read and touch every page, and on request log it.  The load may have dropped the relation. */
void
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

/*-------------------------------------------------------------------------
 *
 * row_locks.c
 *	  Counts the locks on rows, which are taken by updating, deleting or locking them.
 *
 * Such a lock is only a mark in the tuple, and the lock manager sees none until somebody has to
 * wait.  It lasts until its transaction ends, so heavyweight_locks.c times it like one of its own.
 *
 * An update gives a row a new address, and an address is later reused for another row.  So a
 * version is known by its address and its xmin, and a row by the first version that we have seen.
 * A shared table tells which row each new version belongs to.  If a version is pushed out of that
 * table, its row counts as a new one, which succession.c makes up for.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "profile/counters.h"
#include "swap/code.h"

/* The version of a row that is about to be locked. */
typedef struct Target
{
	uint64 version; /* 0 if no other session can lock it */
	LOCKMODE held;	/* the mode in which our transaction has it already */
	double reached_at;
} Target;

/* These modes conflict with each other as those of rows do. */
static const LOCKMODE TableModes[] = {[LockTupleKeyShare] = AccessShareLock,
									  [LockTupleShare] = RowShareLock,
									  [LockTupleNoKeyExclusive] = ExclusiveLock,
									  [LockTupleExclusive] = AccessExclusiveLock};

static TM_Result (*OriginalUpdate)(Relation table, ItemPointer address, HeapTuple new_tuple,
								   FURTHER_PARAMETERS);
static TM_Result (*OriginalDelete)(Relation table, ItemPointer address, FURTHER_PARAMETERS);
static TM_Result (*OriginalLock)(Relation table, HeapTuple tuple, CommandId command,
								 LockTupleMode mode, LockWaitPolicy policy, FURTHER_PARAMETERS);

static uint64
IdentifyVersion(Relation table, ItemPointer address, HeapTupleHeader header)
{
	uint32 keys[] = {RelationGetRelid(table), ItemPointerGetBlockNumber(address),
					 ItemPointerGetOffsetNumber(address), HeapTupleHeaderGetRawXmin(header)};

	return hash_bytes_extended((const unsigned char *) keys, sizeof(keys), 0);
}

static uint64
RowOf(uint64 version)
{
	RowVersion known = Profile->row_versions[version % MAX_ROW_VERSIONS];

	return known.version == version ? known.row : version;
}

/*
 * Return the mode in which our transaction has a version.  Both exclusive modes count as the
 * stronger one, so that no time is counted twice.  We do not look into a multixact.
 */
static LOCKMODE
ModeHeld(HeapTupleHeader header)
{
	uint16 flags = header->t_infomask;

	if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(header)))
		return AccessExclusiveLock;
	if ((flags & (HEAP_XMAX_INVALID | HEAP_XMAX_IS_MULTI)) != 0 ||
		!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmax(header)))
		return NoLock;
	if (HEAP_XMAX_IS_KEYSHR_LOCKED(flags))
		return AccessShareLock;
	return HEAP_XMAX_IS_SHR_LOCKED(flags) ? RowShareLock : AccessExclusiveLock;
}

/* Read the tuple at an address.  The locks that we take for this are not counted. */
static Target
ReadTarget(Relation table, ItemPointer address)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(address);
	Target target = {0};
	Buffer buffer;
	Page page;

	if (RelationUsesLocalBuffers(table) || MyProc == NULL)
		return target;

	PauseHolds();
	buffer = ReadBuffer(table, ItemPointerGetBlockNumber(address));
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(buffer);
	if (offset <= PageGetMaxOffsetNumber(page) && ItemIdIsNormal(PageGetItemId(page, offset)))
	{
		HeapTupleHeader header = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offset));

		target.version = IdentifyVersion(table, address, header);
		target.held = ModeHeld(header);
	}
	UnlockReleaseBuffer(buffer);
	ResumeHolds();

	target.reached_at = HeavyweightClock();
	return target;
}

/* Count a row that the named function has just locked, unless we had it before. */
static void
CountRow(Relation table, Target target, const char *func, LockTupleMode mode, bool gives_up)
{
	Oid table_id = RelationGetRelid(table);
	SiteKey key = {func, (int32) table_id, ACCESS_ROW, TableModes[mode], gives_up};
	Identity identity = {RowOf(target.version), hash_bytes_uint32_extended(table_id, 0)};

	if (target.version == 0 || target.held >= key.mode)
		return;
	SET_LOCKTAG_TUPLE(identity.object, MyDatabaseId, table_id, 0, 0);
	CountHeavyweight(key, func, identity, target.reached_at);
}

/* Every update counts as one that leaves the row's keys as they are. */
static TM_Result
CountedUpdate(Relation table, ItemPointer address, HeapTuple new_tuple, FURTHER_PARAMETERS)
{
	Target target = ReadTarget(table, address);
	TM_Result result = OriginalUpdate(table, address, new_tuple, FURTHER_ARGUMENTS);

	if (result == TM_Ok && target.version != 0)
	{
		uint64 version = IdentifyVersion(table, &new_tuple->t_self, new_tuple->t_data);

		CountRow(table, target, "heap_update", LockTupleNoKeyExclusive, false);
		Profile->row_versions[version % MAX_ROW_VERSIONS] =
			(RowVersion){version, RowOf(target.version)};
	}
	return result;
}

static TM_Result
CountedDelete(Relation table, ItemPointer address, FURTHER_PARAMETERS)
{
	Target target = ReadTarget(table, address);
	TM_Result result = OriginalDelete(table, address, FURTHER_ARGUMENTS);

	if (result == TM_Ok)
		CountRow(table, target, "heap_delete", LockTupleExclusive, false);
	return result;
}

static TM_Result
CountedLock(Relation table, HeapTuple tuple, CommandId command, LockTupleMode mode,
			LockWaitPolicy policy, FURTHER_PARAMETERS)
{
	Target target = ReadTarget(table, &tuple->t_self);
	TM_Result result = OriginalLock(table, tuple, command, mode, policy, FURTHER_ARGUMENTS);

	if (result == TM_Ok)
		CountRow(table, target, "heap_lock_tuple", mode, policy != LockWaitBlock);
	return result;
}

/* Call this in the postmaster, after CountHeavyweightLocks().  Returns the reason for any failure. */
const char *
CountRowLocks(void)
{
	const Redirection functions[] = {{heap_update, CountedUpdate, &OriginalUpdate},
									 {heap_delete, CountedDelete, &OriginalDelete},
									 {heap_lock_tuple, CountedLock, &OriginalLock}};

	return RedirectAll(functions, lengthof(functions));
}

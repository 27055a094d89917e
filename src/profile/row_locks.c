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

/* A row that is about to be locked. */
typedef struct Target
{
	bool is_shared; /* false if no other session can lock it */
	bool is_new;	/* our transaction does not have it yet, or only in a weaker mode */
	LockRequest request;
} Target;

/* These modes conflict with each other as those of rows do. */
static const LOCKMODE TableModes[] = {[LockTupleKeyShare] = AccessShareLock,
									  [LockTupleShare] = RowShareLock,
									  [LockTupleNoKeyExclusive] = ExclusiveLock,
									  [LockTupleExclusive] = AccessExclusiveLock};

/*
 * Our latest exclusive request, until it is granted.  If another transaction has changed the row
 * meanwhile, the executor asks again for its new version, which is still the same request.  So is
 * one for the next row, if the first has been taken off the head of a queue.
 */
static LockRequest Ungranted;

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
	const VersionBucket *bucket = &Profile->version_buckets[version % VERSION_BUCKETS];

	for (int i = 0; i < VERSIONS_PER_BUCKET; i++)
		if (bucket->versions[i].version == version)
			return bucket->versions[i].row;
	return version;
}

/* We take no lock.  Nobody looks for a version before its transaction has ended. */
static void
AddVersion(uint64 version, uint64 row)
{
	VersionBucket *bucket = &Profile->version_buckets[version % VERSION_BUCKETS];

	bucket->versions[bucket->added++ % VERSIONS_PER_BUCKET] = (RowVersion){version, row};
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

/* Copy the header of the tuple at an address.  The locks that we take for this are not counted. */
static bool
ReadHeader(Relation table, ItemPointer address, HeapTupleHeader copy)
{
	OffsetNumber offset = ItemPointerGetOffsetNumber(address);
	Buffer buffer;
	Page page;
	bool exists;

	PauseHolds();
	buffer = ReadBuffer(table, ItemPointerGetBlockNumber(address));
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(buffer);
	exists = offset <= PageGetMaxOffsetNumber(page) && ItemIdIsNormal(PageGetItemId(page, offset));
	if (exists)
		memcpy(copy, PageGetItem(page, PageGetItemId(page, offset)), SizeofHeapTupleHeader);
	UnlockReleaseBuffer(buffer);
	ResumeHolds();
	return exists;
}

/* Find out which row is at an address.  Call this before locking it. */
static Target
FindTarget(Relation table, ItemPointer address, LockTupleMode mode)
{
	Oid table_id = RelationGetRelid(table);
	HeapTupleHeaderData header;
	Target target = {0};
	Identity *identity = &target.request.identity;

	if (RelationUsesLocalBuffers(table) || !ReadHeader(table, address, &header))
		return target;

	target.is_shared = true;
	target.is_new = ModeHeld(&header) < TableModes[mode];
	identity->lock = RowOf(IdentifyVersion(table, address, &header));
	identity->family = hash_bytes_uint32_extended(table_id, 0);
	SET_LOCKTAG_TUPLE(identity->object, MyDatabaseId, table_id, 0, 0);

	if (target.is_new && mode >= LockTupleNoKeyExclusive)
	{
		bool has_followed = Ungranted.follows && Ungranted.identity.family == identity->family;

		if (Ungranted.identity.lock != identity->lock)
			Ungranted = (LockRequest){*identity, FollowsAnotherClient(identity) || has_followed};
		target.request.follows = Ungranted.follows;
	}
	target.request.began = HeavyweightClock();
	return target;
}

/* Count a row that the named function has just locked, unless we had it before. */
static void
CountRow(Relation table, Target target, const char *func, LockTupleMode mode, bool gives_up)
{
	SiteKey key = {func, (int32) RelationGetRelid(table), ACCESS_ROW, TableModes[mode], gives_up};

	Ungranted = (LockRequest){0};
	if (target.is_new)
		CountHeavyweight(key, func, target.request);
}

/* Every update counts as one that leaves the row's keys as they are. */
static TM_Result
CountedUpdate(Relation table, ItemPointer address, HeapTuple new_tuple, FURTHER_PARAMETERS)
{
	Target target = FindTarget(table, address, LockTupleNoKeyExclusive);
	TM_Result result = OriginalUpdate(table, address, new_tuple, FURTHER_ARGUMENTS);

	if (result == TM_Ok && target.is_shared)
	{
		CountRow(table, target, "heap_update", LockTupleNoKeyExclusive, false);
		AddVersion(IdentifyVersion(table, &new_tuple->t_self, new_tuple->t_data),
				   target.request.identity.lock);
	}
	return result;
}

static TM_Result
CountedDelete(Relation table, ItemPointer address, FURTHER_PARAMETERS)
{
	Target target = FindTarget(table, address, LockTupleExclusive);
	TM_Result result = OriginalDelete(table, address, FURTHER_ARGUMENTS);

	if (result == TM_Ok)
		CountRow(table, target, "heap_delete", LockTupleExclusive, false);
	return result;
}

static TM_Result
CountedLock(Relation table, HeapTuple tuple, CommandId command, LockTupleMode mode,
			LockWaitPolicy policy, FURTHER_PARAMETERS)
{
	Target target = FindTarget(table, &tuple->t_self, mode);
	TM_Result result = OriginalLock(table, tuple, command, mode, policy, FURTHER_ARGUMENTS);

	if (result == TM_Ok)
		CountRow(table, target, "heap_lock_tuple", mode, policy != LockWaitBlock);
	return result;
}

/* Call this in the postmaster, after CountHeavyweightLocks().  Returns the reason for any failure.
 */
const char *
CountRowLocks(void)
{
	const Redirection functions[] = {{heap_update, CountedUpdate, &OriginalUpdate},
									 {heap_delete, CountedDelete, &OriginalDelete},
									 {heap_lock_tuple, CountedLock, &OriginalLock}};

	return RedirectAll(functions, lengthof(functions));
}

/*-------------------------------------------------------------------------
 *
 * identity.c
 *	  Tells whether two processes mean the same lock, and what that lock guards.
 *
 * An address alone does not tell.  Forked processes have their private memory at the same
 * addresses, and a dynamic segment may be at a different one in each.  A buffer holds one page
 * after another.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/buf_internals.h"
#include "storage/shmem.h"

#include "port/clock.h"
#include "profile/counters.h"
#include "profile/lines/mappings.h"

/*
 * Reading the list of mappings is slow, so we cache a few.  They expire, since segments come and
 * go.
 */
#define KNOWN_MAPPINGS 16
#define KNOWN_FOR (100 * NS_PER_MSEC)

typedef struct KnownMapping
{
	Mapping mapping;
	int64 read_at;
} KnownMapping;

static const Mapping *
FindMapping(uintptr_t address)
{
	static KnownMapping cache[KNOWN_MAPPINGS];
	KnownMapping *oldest = cache;

	for (KnownMapping *known = cache; known < cache + KNOWN_MAPPINGS; known++)
	{
		if (MappingContains(&known->mapping, address) && NowNs() - known->read_at < KNOWN_FOR)
			return &known->mapping;
		if (known->read_at < oldest->read_at)
			oldest = known;
	}
	*oldest = (KnownMapping){ReadMapping(address), NowNs()};
	return &oldest->mapping;
}

/* Return a number that is the same for a lock in every process that has it, and in no other. */
static uint64
IdentifyAddress(const volatile void *lock)
{
	uintptr_t address = (uintptr_t) lock;
	const Mapping *mapping;

	/*
	 * A lock in our own PGPROC counts as this process's, though another may later reuse that
	 * PGPROC.
	 */
	if (address - (uintptr_t) MyProc < sizeof(PGPROC))
		return hash_combine64(address, MyProcPid);
	if (ShmemAddrIsValid((const void *) lock))
		return address;

	mapping = FindMapping(address);
	if (mapping->file == 0)
		return hash_combine64(address, MyProcPid);
	return hash_combine64(mapping->file, address - mapping->start + mapping->offset);
}

static uint64
HashTag(const LOCKTAG *tag)
{
	return hash_bytes_extended((const unsigned char *) tag, sizeof(*tag), 0);
}

Identity
IdentifyHeavyweightLock(const LOCKTAG *tag)
{
	LOCKTAG family = {.locktag_type = tag->locktag_type};

	if (tag->locktag_type == LOCKTAG_PAGE)
	{
		family = *tag;
		family.locktag_field3 = InvalidBlockNumber;
	}
	return (Identity){HashTag(tag), HashTag(&family), *tag};
}

/*
 * Identify the page in a buffer that we have pinned.  Its tag is like that of a heavyweight lock on
 * a page, but has the tablespace, the file's number, the block and the fork.
 */
static Identity
IdentifyPage(Buffer buffer)
{
	RelFileLocator file;
	ForkNumber fork;
	BlockNumber block;
	LOCKTAG tag;

	BufferGetTag(buffer, &file, &fork, &block);
	SET_LOCKTAG_PAGE(tag, TablespaceOf(file), FileNumberOf(file), block);
	tag.locktag_field4 = (uint16) fork;
	return IdentifyHeavyweightLock(&tag);
}

/* Identify a spinlock, or an LWLock or a page's lock that we hold. */
Identity
IdentifyLock(const CallSite *site, const volatile void *lock)
{
	size_t buffer = ((uintptr_t) lock - (uintptr_t) BufferDescriptors) / sizeof(BufferDescPadded);
	uint64 name =
		site->key.access == ACCESS_SPIN ? (uintptr_t) site->key.caller : (uint64) site->key.tranche;

	if (buffer < (size_t) NBuffers)
		return IdentifyPage((Buffer) buffer + 1);
	return (Identity){IdentifyAddress(lock),
					  hash_bytes_extended((const unsigned char *) &name, sizeof(name), 0)};
}

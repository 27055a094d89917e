/*-------------------------------------------------------------------------
 *
 * line_names.c
 *	  Tells which structure a cache line is in.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <dlfcn.h>

#include "executor/spi.h"
#include "storage/proc.h"

#include "profile/lines/line_names.h"
#include "swap/code.h"

#define ALLOCATIONS_QUERY \
	"SELECT name, off, size FROM pg_catalog.pg_shmem_allocations WHERE name IS NOT NULL AND off IS NOT NULL ORDER BY off DESC"

/* A part of the main segment that has a name. */
typedef struct Allocation
{
	char name[NAMEDATALEN];
	int64 offset;
	int64 size;
} Allocation;

/* Versions differ in the parameters after the first two, so we pass on more than any has. */
static void *(*OriginalGetSegment)(const char *name, size_t size, void *a, void *b, void *c,
								   void *d);

static int
CountNamedSegments(void)
{
	return (int) Min(pg_atomic_read_u32(&Log->segment_count), MAX_NAMED_SEGMENTS);
}

/* Replaces GetNamedDSMSegment(). */
static void *
GetAndRecordSegment(const char *name, size_t size, void *a, void *b, void *c, void *d)
{
	void *memory = OriginalGetSegment(name, size, a, b, c, d);
	Mapping mapping;
	uint32 number;

	for (int i = 0; i < CountNamedSegments(); i++)
		if (strncmp(Log->segments[i].name, name, NAMEDATALEN - 1) == 0)
			return memory;

	number = pg_atomic_fetch_add_u32(&Log->segment_count, 1);
	if (number >= MAX_NAMED_SEGMENTS)
		return memory;
	mapping = ReadMapping((uintptr_t) memory);
	Log->segments[number] = (NamedSegment){PlaceOf(&mapping, (uintptr_t) memory), size};
	strlcpy(Log->segments[number].name, name, NAMEDATALEN);
	return memory;
}

/* Call this in the postmaster.  Before version 17, segments have no names. */
void
RecordNamedSegments(void)
{
	Redirection function = {dlsym(RTLD_DEFAULT, "GetNamedDSMSegment"), GetAndRecordSegment,
							&OriginalGetSegment};

	if (function.function)
		(void) RedirectAll(&function, 1);
}

static bool
FindNamedSegment(Place place, Location *location)
{
	for (const NamedSegment *segment = Log->segments;
		 segment < Log->segments + CountNamedSegments(); segment++)
		if (place.file == segment->start.file &&
			place.offset - segment->start.offset < segment->size)
		{
			*location = (Location){"structure", segment->name, NO_NUMBER,
								   (int64) (place.offset - segment->start.offset)};
			return true;
		}
	return false;
}

/* Locate one of the server's fixed LWLocks.  Those of one name follow each other. */
static Location
LocateLWLock(int index)
{
	const LWLockPadded *locks = MainLWLockArray;
	int tranche = locks[index].lock.tranche;
	int first = index;

	while (first > 0 && locks[first - 1].lock.tranche == tranche)
		first--;
	return (Location){"LWLock", TrancheName(tranche),
					  index < NUM_INDIVIDUAL_LWLOCKS ? NO_NUMBER : index - first};
}

/* Locate an address in the main segment.  Returns false if we know nothing of it. */
static bool
FindInMainSegment(uintptr_t address, Location *location)
{
	const struct
	{
		const char *name;
		const void *start;
		size_t item_size;
	} dense_arrays[] = {
		{"ProcGlobal->xids", ProcGlobal->xids, sizeof(*ProcGlobal->xids)},
		{"ProcGlobal->subxidStates", ProcGlobal->subxidStates, sizeof(*ProcGlobal->subxidStates)},
		{"ProcGlobal->statusFlags", ProcGlobal->statusFlags, sizeof(*ProcGlobal->statusFlags)}};
	size_t in_locks = address - (uintptr_t) MainLWLockArray;
	size_t in_procs = address - (uintptr_t) ProcGlobal->allProcs;

	if (in_locks < NUM_FIXED_LWLOCKS * sizeof(LWLockPadded))
	{
		*location = LocateLWLock((int) (in_locks / sizeof(LWLockPadded)));
		return true;
	}
	if (in_procs < ProcGlobal->allProcCount * sizeof(PGPROC))
	{
		*location = (Location){"structure", "PGPROC", (int64) (in_procs / sizeof(PGPROC)),
							   (int64) (in_procs % sizeof(PGPROC))};
		return true;
	}
	for (size_t i = 0; i < lengthof(dense_arrays); i++)
	{
		size_t offset = address - (uintptr_t) dense_arrays[i].start;

		if (offset < ProcGlobal->allProcCount * dense_arrays[i].item_size)
		{
			*location = (Location){"structure", dense_arrays[i].name, NO_NUMBER, (int64) offset};
			return true;
		}
	}
	return false;
}

/* The name is that of the first page of the relation's fork, written as in counter_rows.c. */
static Location
LocateInBuffer(uintptr_t address, const BufferTag *tag)
{
	size_t in_blocks = address - (uintptr_t) BufferBlocks;
	char *fork = psprintf("page %u %u 0 %d", TablespaceOf(BufferTagFile(tag)),
						  FileNumberOf(BufferTagFile(tag)), (int) tag->forkNum);

	if (in_blocks < (size_t) NBuffers * BLCKSZ)
		return (Location){"page", fork, tag->blockNum, (int64) (in_blocks % BLCKSZ)};
	return (Location){"descriptor", fork, tag->blockNum};
}

/* List the named allocations, from the last to the first. */
List *
ListAllocations(void)
{
	MemoryContext callers_context = CurrentMemoryContext;
	List *allocations = NIL;

	SPI_connect();
	(void) SPI_execute(ALLOCATIONS_QUERY, true, 0);
	MemoryContextSwitchTo(callers_context);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		HeapTuple row = SPI_tuptable->vals[i];
		TupleDesc columns = SPI_tuptable->tupdesc;
		Allocation *allocation = palloc(sizeof(Allocation));
		bool is_null;

		strlcpy(allocation->name, SPI_getvalue(row, columns, 1), NAMEDATALEN);
		allocation->offset = DatumGetInt64(SPI_getbinval(row, columns, 2, &is_null));
		allocation->size = DatumGetInt64(SPI_getbinval(row, columns, 3, &is_null));
		allocations = lappend(allocations, allocation);
	}
	SPI_finish();
	return allocations;
}

/* Some memory has no name, such as the entries that follow the header of a hash table. */
static Location
LocateInAllocations(int64 offset, const List *allocations)
{
	foreach_ptr (const Allocation, allocation, allocations)
	{
		int64 within = offset - allocation->offset;

		if (within >= allocation->size)
			return (Location){"unnamed", allocation->name, NO_NUMBER, within - allocation->size};
		if (within >= 0)
			return (Location){"structure", allocation->name, NO_NUMBER, within};
	}
	return (Location){"unnamed", "the segment's start", NO_NUMBER, offset};
}

/* Here the offset is that of the very byte. */
static Location
LocateWrite(const MemoryAccess *write, const List *allocations)
{
	static Mapping main_segment;
	Location location;
	uintptr_t address;

	if (main_segment.end == 0)
		main_segment = ReadMapping((uintptr_t) ProcGlobal);
	address = main_segment.start + (write->place.offset - main_segment.offset);

	if (FindNamedSegment(write->place, &location))
		return location;
	if (write->place.file != main_segment.file)
		return (Location){"dynamic", "", NO_NUMBER, (int64) write->place.offset};
	if (IsInBuffer(write))
		return LocateInBuffer(address, &write->page);
	if (FindInMainSegment(address, &location))
		return location;
	return LocateInAllocations((int64) write->place.offset, allocations);
}

/* Locate the line of a write.  If the line begins before the structure, its offset is zero. */
Location
LocateLine(const MemoryAccess *write, const List *allocations)
{
	Location location = LocateWrite(write, allocations);

	location.offset = Max(location.offset - (int64) (write->place.offset % LINE_BYTES), 0);
	return location;
}

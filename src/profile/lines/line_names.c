/*-------------------------------------------------------------------------
 *
 * line_names.c
 *	  Tells which structure a cache line is in, where pg_shmem_allocations does not.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <dlfcn.h>

#include "storage/proc.h"

#include "profile/lines/write_log.h"
#include "shared/rows.h"
#include "swap/code.h"

#define NO_NUMBER (-1)

typedef struct Location
{
	const char *kind;
	const char *name;
	int number;	  /* among the structures of that name */
	int64 offset; /* of the byte that was written, in the structure */
} Location;

/* Versions differ in the parameters after the first two, so we pass on more than any has. */
static void *(*OriginalGetSegment)(const char *name, size_t size, void *a, void *b, void *c, void *d);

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

/* Call this in the postmaster.  If it fails, as it does before version 17, segments have no names. */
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
	for (const NamedSegment *segment = Log->segments; segment < Log->segments + CountNamedSegments();
		 segment++)
		if (place.file == segment->start.file && place.offset - segment->start.offset < segment->size)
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
		*location = (Location){"structure", "PGPROC", (int) (in_procs / sizeof(PGPROC)),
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

/* The name of a page is as in counter_rows.c: its tablespace, its file, its block and its fork. */
static Location
LocateInBuffer(uintptr_t address, const BufferTag *tag)
{
	size_t in_blocks = address - (uintptr_t) BufferBlocks;
	char *page = psprintf("page %u %u %u %d", TablespaceOf(BufferTagFile(tag)),
						  FileNumberOf(BufferTagFile(tag)), tag->blockNum, (int) tag->forkNum);

	if (in_blocks < (size_t) NBuffers * BLCKSZ)
		return (Location){"page", page, NO_NUMBER, (int64) (in_blocks % BLCKSZ)};
	return (Location){"descriptor", page, NO_NUMBER};
}

static Location
Locate(const MemoryAccess *write)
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
		return (Location){"dynamic", NULL, NO_NUMBER, (int64) write->place.offset};
	if (IsInBuffer(write))
		return LocateInBuffer(address, &write->page);
	if (FindInMainSegment(address, &location))
		return location;
	return (Location){"main", NULL, NO_NUMBER, (int64) write->place.offset};
}

/*
 * Add four columns on the line of a write: a kind, a name, a number, and the line's offset.  For the
 * kinds "main" and "dynamic", that is all we know, and it is an offset in a segment.
 */
void
PutLocation(StressRow *row, const MemoryAccess *write)
{
	Location location = Locate(write);
	int64 into_line = (int64) (write->place.offset % LINE_BYTES);

	PutText(row, location.kind);
	PutText(row, location.name);
	PutDatum(row, Int32GetDatum(location.number), location.number != NO_NUMBER);
	PutCount(row, Max(location.offset - into_line, 0), true);
}

/*-------------------------------------------------------------------------
 *
 * write_log.c
 *	  Adds accesses to the log, and marks those that begin the hold of a lock.
 *
 * Most of this runs in a signal handler.  Clients take turns, but their parallel workers do not, so
 * entries are claimed by atomic operations.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>

#include "common/hashfn.h"

#include "port/clock.h"
#include "profile/lines/write_log.h"
#include "swap/code.h"

#define MAX_OPEN_HOLDS 200 /* the most LWLocks that a process may have */
#define MAX_PROBES 64

/* The writer that stands for all those for which there is no room. */
#define OTHER_WRITERS 0

typedef struct OpenHold
{
	uintptr_t lock;
	int position;	  /* of its acquisition in the log */
	bool is_spinlock; /* so the next write to the lock releases it */
} OpenHold;

WriteLog *Log;

static OpenHold OpenHolds[MAX_OPEN_HOLDS];
static int OpenHoldCount;

/* This process's latest entry in the log. */
static uintptr_t LatestAddress;
static int LatestPosition;

/* Call this in the postmaster.  The log takes no memory until it is written. */
const char *
MapWriteLog(void)
{
	void *memory = mmap(NULL, sizeof(WriteLog), PROT_READ | PROT_WRITE,
						MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	char name[MAXPGPATH] = "+0x";

	if (memory == MAP_FAILED)
		return "memory is short";
	Log = memory;
	NeverProtect(Log);
	NameCaller(Log->writers[OTHER_WRITERS].function, NULL, NULL);

	/* The first backtrace loads a library, which must not happen in a signal handler. */
	AddExportedCaller(name, NULL);
	return NULL;
}

/*
 * Return the number of the writer with this key.  A new one is named after the function that has an
 * address in the stack's frames, unless "func" has that name.
 */
static int
WriterWithKey(uint64 key, const char *frame, const char *func)
{
	for (int probe = 0; probe < MAX_PROBES; probe++)
	{
		int number = 1 + (int) ((key + probe) % (MAX_WRITERS - 1));
		Writer *writer = &Log->writers[number];
		uint64 found = 0;

		if (pg_atomic_compare_exchange_u64(&writer->key, &found, key))
		{
			/* This takes a return address, which is never at the very start of a function. */
			NameCaller(writer->function, frame + 1, func);
			AddExportedCaller(writer->function, frame);
			return number;
		}
		if (found == key)
			return number;
	}
	return OTHER_WRITERS;
}

/*
 * Return the number of the writer at an instruction.  "func" is its function's name, if known.  Two
 * processes may have different libraries at one address, so the key includes some of the code.
 */
int
FindWriter(const void *instruction, const char *func)
{
	uint32 code;

	memcpy(&code, instruction, sizeof(code));
	return WriterWithKey(hash_combine64((uintptr_t) instruction, code), instruction, func);
}

/* Return the number of the writer that has called a small function.  The address may be garbage. */
int
FindCallingWriter(const void *return_address)
{
	return WriterWithKey(hash_combine64((uintptr_t) return_address, 0), return_address, NULL);
}

/* Return the tag of the page whose buffer or descriptor is at an address, or else zeroes. */
static BufferTag
PageAt(uintptr_t address)
{
	static const BufferTag none;
	size_t descriptor = (address - (uintptr_t) BufferDescriptors) / sizeof(BufferDescPadded);
	size_t block = (address - (uintptr_t) BufferBlocks) / BLCKSZ;
	size_t buffer = Min(descriptor, block);

	/* In the second phase we could not even read the descriptor. */
	if (buffer >= (size_t) NBuffers || MyWritePhase != PHASE_WRITES)
		return none;
	return GetBufferDescriptor((int) buffer)->tag;
}

static void
EndHold(int number)
{
	Log->accesses[OpenHolds[number].position].hold_end = LatestPosition + 1;
	OpenHoldCount--;
	memmove(&OpenHolds[number], &OpenHolds[number + 1],
			(OpenHoldCount - number) * sizeof(OpenHold));
}

/* Add an access to the log.  Returns false if the phase is over for this client. */
bool
LogAccess(const Mapping *mapping, uintptr_t address, int writer, bool atomic)
{
	const OpenHold *latest_hold = OpenHoldCount > 0 ? &OpenHolds[OpenHoldCount - 1] : NULL;
	uint32 position;

	if (Log->phase != MyWritePhase || Log->stop != STOP_NONE ||
		Log->allowances[MyClientNumber]-- <= 0)
		return false;
	position = pg_atomic_fetch_add_u32(&Log->length, 1);
	if (position >= (MyWritePhase == PHASE_WRITES ? MAX_WRITES : MAX_ACCESSES) ||
		NowNs() > Log->deadline)
	{
		Log->stop = STOP_TOO_MANY;
		return false;
	}

	Log->accesses[position] = (MemoryAccess){.place = PlaceOf(mapping, address),
											 .page = PageAt(address),
											 .process = MyProcPid,
											 .site = NO_SITE,
											 .hold = latest_hold ? latest_hold->position : NO_HOLD,
											 .writer = (int16) writer,
											 .client = (uint8) MyClientNumber,
											 .atomic = atomic};
	LatestAddress = address;
	LatestPosition = (int) position;
	if (latest_hold && latest_hold->is_spinlock && latest_hold->lock == address)
		EndHold(OpenHoldCount - 1);
	return true;
}

/*
 * Mark our latest write as the acquisition of a lock, and return it.  Returns NULL if it was none,
 * as for a lock in private memory.
 */
static MemoryAccess *
MarkAcquisition(uintptr_t lock, int site)
{
	if (LatestAddress - lock >= LINE_BYTES)
		return NULL;
	Log->accesses[LatestPosition].site = site;
	return &Log->accesses[LatestPosition];
}

static void
BeginHold(uintptr_t lock, bool is_spinlock)
{
	/* The array can fill up only if there are releases that we do not see. */
	OpenHoldCount %= MAX_OPEN_HOLDS;
	OpenHolds[OpenHoldCount] = (OpenHold){lock, LatestPosition, is_spinlock};
	pg_compiler_barrier();
	OpenHoldCount++;
}

/* Call this just after an LWLock or a page's lock has been acquired. */
void
NoteLockTaken(const volatile void *lock, int site, bool exclusive)
{
	if (MarkAcquisition((uintptr_t) lock, site) && exclusive)
		BeginHold((uintptr_t) lock, false);
}

/* The same for a spinlock.  The write was ours, but it stands for the caller's fast path. */
void
NoteSpinlockTaken(const volatile void *lock, int site, const void *caller, const char *func)
{
	MemoryAccess *acquisition = MarkAcquisition((uintptr_t) lock, site);

	if (acquisition == NULL)
		return;
	acquisition->writer = (int16) FindWriter(caller, func);
	BeginHold((uintptr_t) lock, true);
}

/* A process does not see the releases that come after the end of its phase. */
void
ForgetHolds(void)
{
	OpenHoldCount = 0;
}

void
NoteLockReleased(const volatile void *lock)
{
	for (int number = OpenHoldCount - 1; number >= 0; number--)
		if (OpenHolds[number].lock == (uintptr_t) lock)
			EndHold(number);
}

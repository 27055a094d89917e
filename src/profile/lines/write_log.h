/*-------------------------------------------------------------------------
 *
 * write_log.h
 *	  The log of the clients' writes to shared memory.
 *
 * While writes are counted, each client's processes keep all of their shared memory read-only.  A
 * write then raises SIGSEGV.  The handler adds it to the log, and lets that one instruction
 * run.  That takes some microseconds, so nothing is timed meanwhile, and the
 * command has the clients take turns.  A round is one transaction of each client.
 *
 * A line that one client writes and others only read also moves between CPUs.  So a second phase
 * takes all permissions from the pages that may have such a line, and logs every access to them.
 *
 * The log is in a shared mapping of its own.  The command's backend reads it when the clients are
 * idle.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_WRITE_LOG_H
#define SPINSTRESS_WRITE_LOG_H

#include "fmgr.h"
#include "storage/buf_internals.h"

#include "port/compat.h"
#include "profile/lines/mappings.h"

#if defined(__linux__) && defined(__GLIBC__) && (defined(__x86_64__) || defined(__AARCH64EL__))
#define CAN_COUNT_WRITES 1
#else
#define CAN_COUNT_WRITES 0
#endif

#define LINE_BYTES 64

#define MAX_WRITES 1000000
#define MAX_ACCESSES (MAX_WRITES + 250000) /* the rest is for the second phase */
#define MAX_CLIENTS 16
#define MAX_WRITERS 8192
#define MAX_WATCHED_PAGES 64
#define MAX_NAMED_SEGMENTS 64

#define NO_SITE (-1)
#define NO_HOLD (-1)

typedef enum WritePhase
{
	PHASE_OFF,
	PHASE_WRITES,
	PHASE_READS
} WritePhase;

/* Why a phase has ended before the command has asked for that. */
typedef enum Stop
{
	STOP_NONE,
	STOP_TOO_MANY,	 /* the time is up, or the log is full */
	STOP_INSTRUCTION /* one could not be run on its own */
} Stop;

/* A byte of shared memory.  Unlike its address, this is the same in every process. */
typedef struct Place
{
	uint64 file;
	uint64 offset;
} Place;

/* A write, or in the second phase any access.  Holds are known by their position in the log. */
typedef struct MemoryAccess
{
	Place place;
	BufferTag page; /* if the place is in a buffer or its descriptor; otherwise zeroes */
	int32 process;
	int32 site;		/* the call site, if this write has acquired a lock */
	int32 hold_end; /* the end of the log at that lock's release, if it was exclusive; else 0 */
	int32 hold;		/* the latest exclusive hold that was open at this write */
	int16 writer;
	uint8 client;
	bool atomic;
} MemoryAccess;

/* An instruction that writes, and the name of its function. */
typedef struct Writer
{
	pg_atomic_uint64 key; /* 0 if the entry is free */
	char function[MAXPGPATH];
} Writer;

/* Memory that an extension has from GetNamedDSMSegment(). */
typedef struct NamedSegment
{
	Place start;
	size_t size;
	char name[NAMEDATALEN];
} NamedSegment;

typedef struct WriteLog
{
	volatile WritePhase phase;
	volatile Stop stop;
	int64 deadline; /* of the phase */
	int client_count;
	int client_pids[MAX_CLIENTS]; /* of each client's first backend */
	int allowances[MAX_CLIENTS];  /* how many more accesses of each are logged */

	/* Only complete rounds are used.  The writes come first, and the reads follow them. */
	pg_atomic_uint32 length;
	int rounds; /* of writes */
	int writes_end;
	int reads_end;

	int watched_count;
	Place watched[MAX_WATCHED_PAGES];
	pg_atomic_uint32 segment_count;
	NamedSegment segments[MAX_NAMED_SEGMENTS];
	Writer writers[MAX_WRITERS];
	MemoryAccess accesses[MAX_ACCESSES];
} WriteLog;

static inline Place
PlaceOf(const Mapping *mapping, uintptr_t address)
{
	return (Place){mapping->file, mapping->offset + (address - mapping->start)};
}

static inline bool
IsInBuffer(const MemoryAccess *write)
{
	return FileNumberOf(BufferTagFile(&write->page)) != InvalidOid;
}

/* faults.c */
extern void CatchFaults(void);

/* lines.c */
extern void ChooseWatchedPages(void);
extern void EmitLines(FunctionCallInfo fcinfo);
extern void EmitHoldLines(FunctionCallInfo fcinfo);

/* protection.c */
extern volatile WritePhase MyWritePhase;
extern int MyClientNumber;
extern int (*ClientOfProcess)(void);
extern void NeverProtect(const void *address);
extern const Mapping *FindProtected(uintptr_t address);
extern void OpenPages(uintptr_t address, size_t length);
extern void ClosePages(uintptr_t address, size_t length);
extern void CloseAllPages(void);
extern void Protect(WritePhase phase);
extern void Unprotect(void);
extern void FollowWritePhase(void);

/* system_calls.c */
extern const char *ReplaceSystemCalls(void);

/* write_log.c */
extern WriteLog *Log;
extern const char *MapWriteLog(void);
extern int FindWriter(const void *instruction, const char *func);
extern int FindCallingWriter(const void *return_address);
extern bool LogAccess(const Mapping *mapping, uintptr_t address, int writer, bool atomic);
extern void NoteLockTaken(const volatile void *lock, int site, bool exclusive);
extern void NoteSpinlockTaken(const volatile void *lock, int site, const void *caller,
							  const char *func);
extern void ForgetHolds(void);
extern void NoteLockReleased(const volatile void *lock);

#endif /* SPINSTRESS_WRITE_LOG_H */

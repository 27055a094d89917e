/*-------------------------------------------------------------------------
 *
 * board.h
 *	  What the processes of a swapped server share.
 *
 * The command's backend writes on the board how all others are to wait.  Each client's
 * backend counts its waits in a slot of its own.  The command changes the way, and reads and
 * clears the slots, only between two slices, when the clients are at rest.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_BOARD_H
#define SPINSTRESS_BOARD_H

#include "lib/stringinfo.h"

#include "shared/lock.h"
#include "shared/request.h"

#define MAX_SLOTS (2 * MAX_WORKERS)
#define MAX_SITES 16

/* A function that waits for a spinlock, or a tranche of LWLocks. */
typedef struct Site
{
	uintptr_t key; /* 0 if the entry is free */
	int64 waited;  /* ns */
	char name[NAMEDATALEN];
} Site;

typedef enum LockKind
{
	KIND_SPINLOCK,
	KIND_LWLOCK
} LockKind;

#define LOCK_KINDS (KIND_LWLOCK + 1)

/* One process's waits for one kind of lock. */
typedef struct Waits
{
	Waiter waiter; /* it counts the spins and the sleeps */
	int64 count;
	int64 longest;
	bool sampled; /* so the longest may have been missed */
	Site sites[MAX_SITES];
} Waits;

typedef struct Slot
{
	Waits waits[LOCK_KINDS];
	pg_atomic_flag taken;
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) Slot;

/* A lock of the microbenchmark's, with its options.  Zeroes are the server's own way. */
typedef struct Way
{
	LockKind kind; /* the other keeps the server's way */
	bool ttas;	   /* otherwise a spinlock is postgres */
	uint32 candidate;
	LockOptions options;
} Way;

typedef struct Board
{
	pg_atomic_uint32 turn; /* goes up by two with each way, and is odd while that is written */
	Way way;
	bool missed_sleep; /* one for an LWLock has not come through PGSemaphoreLock() */
	Slot slots[MAX_SLOTS];
} Board;

/* Where a process has last waited for a spinlock, as far as we have seen. */
typedef enum Spinning
{
	SPUN_NOWHERE,
	SPUN_IN_S_LOCK,
	SPINS_IN_LOOP, /* one of the server's own */
	SPUN_IN_LOOP
} Spinning;

/* board.c */
extern Board *TheBoard;
extern Slot *MySlot;
extern uint32 SeenTurns[LOCK_KINDS];
extern void MapBoard(void);
extern Way FollowBoard(LockKind kind);
extern Site *ChargeWait(LockKind kind, uintptr_t key, int64 length, int64 weight);

/* counts.c */
extern void BeginTurn(const Way *way);
extern void AppendWaits(StringInfo json, LockKind kind);

/* lwlock_waits.c */
extern const char *SwapLWLockWaits(void);

/* spinlock_waits.c */
extern Spinning LastSpinning;
extern const char *SwapSpinlockWaits(void);

/* warm_up.c */
extern void WarmUpRelation(Oid relation, bool log_pages);

/* Has the way changed since this process last followed the board for a kind of lock? */
static inline bool
TurnHasChanged(LockKind kind)
{
	return unlikely(pg_atomic_read_u32(&TheBoard->turn) != SeenTurns[kind]);
}

#endif /* SPINSTRESS_BOARD_H */

/*-------------------------------------------------------------------------
 *
 * control_block.h
 *	  The control block, which all processes of a server share while its waiting is swapped.
 *
 * The command's backend writes into it the strategy by which all others are to wait.  Each
 * client's backend counts its waits in a slot of its own.  The command changes the strategy, and
 * reads and clears the slots, only between two slices, while the clients are idle.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CONTROL_BLOCK_H
#define SPINSTRESS_CONTROL_BLOCK_H

#include "lib/stringinfo.h"

#include "shared/lock.h"
#include "shared/request.h"

#define MAX_SLOTS (2 * MAX_WORKERS)
#define MAX_SITES 16

/* The time waited in one function that takes a spinlock, or for one tranche of LWLocks. */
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
	bool sampled; /* not every wait was timed, so the longest may have been missed */
	Site sites[MAX_SITES];
} Waits;

typedef struct Slot
{
	Waits waits[LOCK_KINDS];
	pg_atomic_flag taken;
	bool was_taken; /* its counts stay when its backend exits, and the next one adds to them */
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) Slot;

/*
 * One of the microbenchmark's locks, with its options.  All zeroes mean the server's own strategy.
 */
typedef struct WaitStrategy
{
	LockKind kind; /* locks of the other kind keep the server's strategy */
	bool ttas;	   /* for a spinlock: "ttas" if true, and "postgres" if false */
	uint32 candidate;
	LockOptions options;
} WaitStrategy;

typedef struct ControlBlock
{
	pg_atomic_uint32 generation; /* goes up by two per strategy; odd while that is written */
	WaitStrategy strategy;
	bool missed_sleep; /* a sleep for an LWLock has bypassed PGSemaphoreLock() */
	Slot slots[MAX_SLOTS];
} ControlBlock;

/* Where a process has last waited for a spinlock, as far as we have seen. */
typedef enum Spinning
{
	SPUN_NOWHERE,
	SPUN_IN_S_LOCK,
	SPINS_IN_LOOP, /* it is now in a loop of the server's own, as for a buffer header */
	SPUN_IN_LOOP   /* that wait has ended */
} Spinning;

/* control_block.c */
extern ControlBlock *Control;
extern Slot *MySlot;
extern uint32 SeenGenerations[LOCK_KINDS];
extern void MapControlBlock(void);
extern WaitStrategy ReadStrategy(LockKind kind);
extern Site *RecordWait(LockKind kind, uintptr_t key, int64 length, int64 weight);

/* wait_counts.c */
extern void SetStrategy(const WaitStrategy *strategy);
extern void AppendWaits(StringInfo json, LockKind kind);

/* lwlock_waits.c */
extern const char *SwapLWLockWaits(void);

/* self_tests.c */
extern bool SpinningIsSwapped(bool for_buffer);
extern bool LWLocksAreSwapped(void);

/* spinlock_waits.c */
extern Spinning LastSpinning;
extern const char *SwapSpinlockWaits(void);

/* Has the strategy changed since this process last read it for this kind of lock? */
static inline bool
StrategyHasChanged(LockKind kind)
{
	return unlikely(pg_atomic_read_u32(&Control->generation) != SeenGenerations[kind]);
}

#endif /* SPINSTRESS_CONTROL_BLOCK_H */

/*-------------------------------------------------------------------------
 *
 * lock.h
 *	  What a lock implements, and what it may use.
 *
 * A lock is three functions, which DEFINE_HAMMER in hammer.h builds into the
 * measured loop:
 *
 * try      The first attempt, inline.  Returns whether it got the lock.
 * wait     Called after a failed try.  Counts further failed tries and sleeps,
 *          and returns true with the lock, or false once MustStop().  To
 *          return false any earlier fails the run.
 * release  Inline.
 *
 * None of them may raise an error.  Locks use the compiler's __atomic
 * built-ins where they need acquire or release ordering alone, because the
 * server's atomics are all full barriers, which would change what is measured.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LOCK_H
#define SPINSTRESS_LOCK_H

#include "options.h"
#include "prng.h"

/* A lock and the counter it guards share one line of even the smallest cache. */
#define LOCK_STATE_BYTES 56

typedef struct Lock
{
	char state[LOCK_STATE_BYTES]; /* starts as zeroes */
	volatile uint64 counter;
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) Lock;

/* Shared memory with a cache line to itself. */
typedef struct CacheLine
{
	volatile uint64 word;
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) CacheLine;

/* Bits of a run's phase.  They are only ever set. */
#define PHASE_FIRST_FINISHED 0x1
#define PHASE_STOPPED 0x2

/* One contender's private state. */
typedef struct Waiter
{
	pg_atomic_uint32 *phase;
	CacheLine *nodes; /* one for each contender, for queue locks */
	uint32 index;	  /* which of them is ours */
	uint32 scratch;	  /* for the lock's own use; starts as zero */
	uint64 spins;
	uint64 sleeps;
	Prng prng;
	Strategy strategy;
} Waiter;

static inline bool
MustStop(const Waiter *me)
{
	return unlikely(pg_atomic_read_u32(me->phase) & PHASE_STOPPED);
}

struct Hammer;
typedef uint64 (*HammerFunction)(struct Hammer *hammer, uint64 iters);

typedef struct LockType
{
	HammerFunction hammer;
	bits32 options;			 /* the OptionGroups that it takes */
	const char *unavailable; /* why this system lacks it */
	bool counts_spins;
	bool counts_sleeps;
	bool first_come_first_served;
	bool enters_kernel; /* even when uncontended */

	/* The rest is optional.  These three run in the leader. */
	void (*init)(void *state, int number, const Request *request);
	void (*cleanup)(void);	   /* after its runs, and before every run */
	bool (*hides_waits)(void); /* does try itself wait? */

	/*
	 * For a lock that waits in server code, where a long wait is a PANIC.
	 * Both run in a waiter's signal handler: may_panic tells whether it can
	 * be in such a wait now, and rescue keeps it from harm in a failed run.
	 */
	bool (*may_panic)(void);
	void (*rescue)(void *state);
} LockType;

#define STRATEGY(name, lock, options, description) extern const LockType lock;
#include "locks/list.h"
#undef STRATEGY

#endif /* SPINSTRESS_LOCK_H */

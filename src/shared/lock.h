/*-------------------------------------------------------------------------
 *
 * lock.h
 *	  The interface that a lock implements, and the helpers that it may use.
 *
 * A lock is a file that defines "const LockType MyLock".  Its protocol consists of
 * three functions, which worker/loop.c compiles into a copy of the measured loop:
 *
 * try      Makes the first attempt, inline, and returns whether it got the lock.
 *          A failed attempt may already have joined a queue, for instance by
 *          drawing a ticket.  So the loop always follows it with a call of wait,
 *          and never with another call of try.
 * wait     Waits for the lock, and counts its failed attempts in me->spins and
 *          its sleeps in me->sleeps.  Returns true once it has the lock, or false
 *          once MustStop() is true.  Returning false any earlier fails the run.
 *          A waiter that gives up need not leave its queue, since nobody uses
 *          the lock after the run has stopped.
 * release  Releases the lock, inline.
 *
 * A lock with a shared mode has another three such functions for its readers.  With
 * any other lock, readers use the same functions as writers.
 *
 * None of these functions may raise an error.  Where a lock needs only acquire or
 * release ordering, it uses the compiler's __atomic built-ins.  The server's atomic
 * operations are all full barriers, which would change what is measured.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LOCK_H
#define SPINSTRESS_LOCK_H

#include "port/clock.h"
#include "port/instructions.h"
#include "shared/option.h"
#include "shared/prng.h"

/* This leaves room for a lock's counter in the same 64-byte cache line. */
#define LOCK_STATE_BYTES 56

typedef struct StressLock
{
	char state[LOCK_STATE_BYTES]; /* starts as zeroes, and is aligned to 8 bytes */
} StressLock;

/*
 * Return the counter that a lock protects.  It follows the lock's state.  If the
 * stride is too small for that, it takes the last bytes before the next lock.  We keep
 * it as far from the lock word as we can, because on some CPUs each acquisition takes
 * 10% longer when the two are adjacent.
 */
static inline volatile uint64 *
CounterOf(StressLock *lock, size_t stride)
{
	return (volatile uint64 *) ((char *) lock + Min(LOCK_STATE_BYTES, stride - sizeof(uint64)));
}

/* Shared memory with a cache line to itself. */
typedef struct CacheLine
{
	volatile uint64 word;
} pg_attribute_aligned(PG_CACHE_LINE_SIZE) CacheLine;

/* Bits of a run's phase.  Each changes at most once; see segment.h. */
#define PHASE_FIRST_FINISHED 0x1
#define PHASE_STOPPED 0x2
#define PHASE_WARMING_UP 0x4

/* One worker's private state. */
typedef struct Waiter
{
	pg_atomic_uint32 *phase;
	CacheLine *nodes; /* one for each worker, for queue locks */
	uint32 index;	  /* the index of our own node */
	uint32 scratch;	  /* for the lock's own use; starts as zero */
	uint64 spins;
	uint64 sleeps;
	Prng prng;
	LockOptions options;

	/* A lock must not use these fields. */
	volatile uint32 *heartbeat; /* see StressSlot */
	bool times_waits;
	int64 wait_start; /* 0 if no timed wait is under way */
} Waiter;

/* Return the structure that the lock's table of options describes. */
static inline const void *
OptionsOf(const Waiter *me)
{
	return &me->options;
}

static inline bool
MustStop(const Waiter *me)
{
	return unlikely(pg_atomic_read_u32(me->phase) & PHASE_STOPPED);
}

/*
 * Record that a wait has begun.  The loop calls this after a failed first attempt, so
 * only a lock that waits inside its try function has to call it.
 */
static inline void
BeginWait(Waiter *me)
{
	(*me->heartbeat)++;
	if (me->times_waits && me->wait_start == 0)
		me->wait_start = NowNs();
}

/*
 * This hook is called after each failed attempt, and before a waiter sleeps or yields.
 * It does nothing in the microbenchmark.  The code in src/swap/ defines it, to use the
 * same wait loops in a real server.
 */
#ifndef WAIT_HOOK
#define WAIT_HOOK(me, parking) ((void) 0)
#endif

/* What all locks of one run have in common. */
typedef struct LockSet
{
	const void *options;
	int count;
	int resource; /* what create() returned */
} LockSet;

typedef bool (*AcquireFunction)(Waiter *me, void *state);
typedef void (*ReleaseFunction)(Waiter *me, void *state);

typedef struct LockProtocol
{
	AcquireFunction try;
	AcquireFunction wait;
	ReleaseFunction release;
} LockProtocol;

/* How a writer adds to the counter.  Only the controls do so atomically. */
typedef enum Increment
{
	INCREMENT_PLAIN,
	INCREMENT_FETCH_ADD,
	INCREMENT_CAS
} Increment;

/* Only "protocol" is required.  Add new fields at the end, so that users' locks still compile. */
typedef struct LockType
{
	const Option *options;
	int size; /* of its state; by default LOCK_STATE_BYTES */
	bool has_shared_mode;
	bool is_control; /* it is a control for experiments, and excludes nobody */
	bool counts_spins;
	bool counts_sleeps;
	bool first_come_first_served;
	bool hides_waits; /* try does the waiting, and so never fails */

	/*
	 * These functions run in the leader.  unavailable() returns the reason why the
	 * lock cannot run here with these options, or NULL if it can.  create() obtains
	 * any resources that the locks need from the operating system, or raises an error.
	 * cleanup() releases them.  It is also called before workers are launched, to
	 * remove anything that a crash left behind.
	 */
	const char *(*unavailable)(const void *options);
	int (*create)(const LockSet *set);
	void (*cleanup)(void);

	/*
	 * Before each run, worker 1 calls init() for each lock, and every worker prepare().
	 * A worker makes many runs, so prepare() must reset any static variable.
	 */
	void (*init)(void *state, const LockSet *set, int number);
	void (*prepare)(Waiter *me);

	/*
	 * These are for a lock that waits in the server's own code, where a long wait ends
	 * in the "stuck spinlock" PANIC.  Both run in a waiter's signal handler.
	 * may_panic() returns whether the worker could be in such a wait now.  rescue() is
	 * called once the run has failed, and must keep that wait from reaching the PANIC.
	 */
	bool (*may_panic)(void);
	void (*rescue)(void *state);

	LockProtocol protocol;
	LockProtocol read_protocol; /* with has_shared_mode */
	Increment increment;

	/*
	 * A lock whose options change its try or its release has a protocol for
	 * each choice, so that the loop need not test them.  It also defines
	 * EACH_VARIANT, as ttas.c does.
	 */
	const LockProtocol *variants;
	int (*choose_variant)(const void *options);

	/* This replaces counts_spins for a lock that spins only with some options. */
	bool (*counts_spins_with)(const void *options);
} LockType;

extern const LockType MyLock;

#endif /* SPINSTRESS_LOCK_H */

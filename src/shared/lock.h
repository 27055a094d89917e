/*-------------------------------------------------------------------------
 *
 * lock.h
 *	  What a lock implements, and what it may use.
 *
 * A lock is a file that defines "const LockType MyLock".  Its protocol is three
 * functions, which worker/loop.c builds into a copy of the measured loop:
 *
 * try      The first attempt, inline.  Returns whether it got the lock.  A try
 *          that fails may already have joined a queue, by drawing a ticket for
 *          instance, so the loop always follows it with a wait and never with
 *          another try.
 * wait     Counts further failed tries and sleeps, and returns true with the
 *          lock, or false once MustStop().  To return false any earlier fails
 *          the run.  A waiter that has given up need not leave its queue, since
 *          nobody uses the lock after the stop.
 * release  Inline.
 *
 * A lock with a shared mode has the same three for its readers.  Readers take
 * any other lock as writers do.
 *
 * None of them may raise an error.  Locks use the compiler's __atomic
 * built-ins where they need acquire or release ordering alone, because the
 * server's atomics are all full barriers, which would change what is measured.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LOCK_H
#define SPINSTRESS_LOCK_H

#include "port/clock.h"
#include "port/instructions.h"
#include "shared/option.h"
#include "shared/prng.h"

/* A lock and the counter it guards share one line of even the smallest cache. */
#define LOCK_STATE_BYTES 56

typedef struct StressLock
{
	char state[LOCK_STATE_BYTES]; /* starts as zeroes, and is aligned to 8 bytes */
} StressLock;

/*
 * Find a lock's counter.  It follows the state, unless the next lock begins sooner, in which case
 * it takes the last bytes before that.  It is kept that far from the lock's word because right
 * beside it, each acquisition takes a tenth longer on some CPUs.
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
	uint32 index;	  /* which of them is ours */
	uint32 scratch;	  /* for the lock's own use; starts as zero */
	uint64 spins;
	uint64 sleeps;
	Prng prng;
	LockOptions options;

	/* These are not the lock's to use. */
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
 * Note that a wait begins, unless it already has.  The loop does this after a
 * failed try; only a lock that waits within its try has to call it itself.
 */
static inline void
BeginWait(Waiter *me)
{
	(*me->heartbeat)++;
	if (me->times_waits && me->wait_start == 0)
		me->wait_start = NowNs();
}

/* After each failed try, and before parking.  Only a swapped server has anything to do then. */
#ifndef WAIT_GOES_ON
#define WAIT_GOES_ON(me, parking) ((void) 0)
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

/* Only "protocol" is required.  New fields go at the end, for the sake of users' files. */
typedef struct LockType
{
	const Option *options;
	int size; /* of its state; by default LOCK_STATE_BYTES */
	bool has_shared_mode;
	bool is_control; /* it is no lock, and nobody ever waits */
	bool counts_spins;
	bool counts_sleeps;
	bool first_come_first_served;
	bool hides_waits; /* try does the waiting, and so never fails */

	/*
	 * These run in the leader.  unavailable() says why the lock cannot run
	 * here with these options, or returns NULL.  create() obtains whatever the
	 * locks need from the system, or raises an error.  cleanup() gives that
	 * back; it is also called before workers are launched, for what a crash left behind.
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
	 * For a lock that waits in server code, where a long wait is a PANIC.
	 * Both run in a waiter's signal handler: may_panic tells whether it can
	 * be in such a wait now, and rescue keeps it from harm in a failed run.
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

	/* In place of counts_spins, for a lock that spins only with some options. */
	bool (*counts_spins_with)(const void *options);
} LockType;

extern const LockType MyLock;

#endif /* SPINSTRESS_LOCK_H */

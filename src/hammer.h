/*-------------------------------------------------------------------------
 *
 * hammer.h
 *	  The measured loop.
 *
 * It is written once.  DEFINE_HAMMER makes copies of it for a lock, in which
 * the lock's functions and the kind of loop are constants, so that a copy
 * holds no test for a feature that it does not have.  Rare events, such as a
 * timed acquisition, are left to RunHammer(), which calls for a batch of
 * ordinary acquisitions and then for one special one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_HAMMER_H
#define SPINSTRESS_HAMMER_H

#include "histogram.h"
#include "lock.h"

/* Busy work is done in pieces no longer than this, to notice the stop. */
#define WORK_PIECE_LOOPS 16384

typedef enum LoopKind
{
	LOOP_BARE,	   /* lock, increment, unlock */
	LOOP_EXTRA,	   /* the same with the strategy's extra work */
	LOOP_WORKLOAD, /* hold, think, locks and cachelines */
	LOOP_SPECIAL   /* the same, timed or stalled */
} LoopKind;

/* A worker's private state during the timed section. */
typedef struct Hammer
{
	Waiter waiter;

	/* What to do. */
	const Workload *workload;
	Lock *locks; /* each followed by its further cache lines */
	uint32 nlocks;
	uint32 cachelines;
	uint64 hold_loops; /* includes the strategy's extra */
	uint64 think_loops;
	Histogram *histogram; /* NULL unless waits are timed */

	/* The current batch. */
	LoopKind kind;
	bool sampling;
	bool stalling;
	uint32 phase; /* the batch ends when the run's differs */
	uint64 work;  /* carries the chain of busy work along */

	/* The nesting check. */
	volatile bool holding;
	bool nested;

	/* For the signal handlers. */
	Lock *volatile lock; /* the one in use */
	volatile sig_atomic_t heartbeat;

	/* What happened. */
	uint64 acquisitions;
	uint64 share;	/* acquisitions when the phase first changed */
	bool late;		/* a wait outlasted that change */
	bool lock_lost; /* a wait failed before the stop */
	uint64 contended;
	uint64 samples;
	int64 wait_max;
	int64 wait_start; /* of an unfinished timed wait, or 0 */
} Hammer;

typedef bool (*AcquireFunction)(Waiter *me, void *state);
typedef void (*ReleaseFunction)(Waiter *me, void *state);
typedef bool (*ContendFunction)(Hammer *hammer, Lock *lock);

extern void RunHammer(Hammer *hammer, const LockType *type, uint64 iters);
extern uint64 LongBusyWork(Hammer *hammer, uint64 value, uint64 loops);
extern void Stall(Hammer *hammer);

static pg_attribute_always_inline uint64
BusyWork(Hammer *hammer, uint64 value, uint64 loops)
{
	if (unlikely(loops > WORK_PIECE_LOOPS))
		return LongBusyWork(hammer, value, loops);
	return MultiplyChain(value, loops);
}

/* Stop the clock on a wait, and return how long it took. */
static inline int64
FinishWait(Hammer *hammer)
{
	int64 waited = NowNs() - hammer->wait_start;

	hammer->wait_start = 0;
	hammer->wait_max = Max(hammer->wait_max, waited);
	return waited;
}

/*
 * Wait for a lock after a failed first try.  Returns false, holding nothing,
 * if the run has stopped: a lock won after the stop does not count.
 */
static pg_attribute_always_inline bool
Contend(Hammer *hammer, Lock *lock, AcquireFunction wait, ReleaseFunction release)
{
	Waiter *me = &hammer->waiter;
	bool timed = hammer->histogram && !hammer->sampling;

	hammer->heartbeat = true;
	me->spins++;

	if (timed)
		hammer->wait_start = NowNs();
	if (!wait(me, lock->state))
	{
		hammer->lock_lost = !MustStop(me);
		return false;
	}

	if (unlikely(pg_atomic_read_u32(me->phase) != hammer->phase))
	{
		if (MustStop(me))
		{
			release(me, lock->state);
			return false;
		}
		hammer->late = true;
	}

	hammer->contended++;
	if (timed)
		FinishWait(hammer);
	return true;
}

static pg_attribute_always_inline void
CheckNesting(Hammer *hammer, bool acquiring)
{
	if (unlikely(hammer->holding == acquiring))
		hammer->nested = true;
	hammer->holding = acquiring;
}

/* What is done under the lock. */
static pg_attribute_always_inline void
CriticalSection(Hammer *hammer, Lock *lock, LoopKind kind, bool atomic)
{
	/*
	 * The counter is read first and written last, so that two holders lose an
	 * update whenever they overlap.  The busy work starts from its value, or
	 * the CPU would run ahead with it while the cache line is on its way.
	 */
	uint64 count = atomic ? __atomic_fetch_add(&lock->counter, 1, __ATOMIC_RELAXED) :
							lock->counter;

	if (kind >= LOOP_EXTRA)
		hammer->work = BusyWork(hammer, hammer->work ^ count, hammer->hold_loops);
	if (kind >= LOOP_WORKLOAD)
		for (uint32 i = 1; i <= hammer->cachelines; i++)
			((CacheLine *) lock)[i].word = count;
	if (kind == LOOP_SPECIAL && hammer->stalling)
		Stall(hammer);

	if (!atomic)
		lock->counter = count + 1;
}

/* Make iters acquisitions, or fewer if the phase changes; returns how many. */
static pg_attribute_always_inline uint64
Loop(Hammer *hammer, uint64 iters, AcquireFunction try, ContendFunction contend,
	 ReleaseFunction release, bool atomic, LoopKind kind, bool nesting_check)
{
	Waiter *me = &hammer->waiter;
	pg_atomic_uint32 *run_phase = me->phase;
	uint32 phase = hammer->phase;
	Lock *lock = hammer->locks;
	bool sampling = kind == LOOP_SPECIAL && hammer->sampling;
	uint64 left = iters;

	do
	{
		int64 waited = 0;

		if (kind >= LOOP_WORKLOAD && hammer->nlocks > 1)
		{
			size_t number = RandomBelow(&me->prng, hammer->nlocks);

			hammer->lock = lock = &hammer->locks[number * (1 + hammer->cachelines)];
		}

		if (nesting_check)
			CheckNesting(hammer, true);
		if (sampling)
			hammer->wait_start = NowNs();
		if (unlikely(!try(me, lock->state)) && !contend(hammer, lock))
			break;
		if (sampling)
			waited = FinishWait(hammer);

		CriticalSection(hammer, lock, kind, atomic);

		release(me, lock->state);
		if (nesting_check)
			CheckNesting(hammer, false);

		if (sampling)
			hammer->histogram->counts[BucketOf(waited)]++;
		if (kind >= LOOP_WORKLOAD)
			hammer->work = BusyWork(hammer, hammer->work, hammer->think_loops);
	} while (--left > 0 && likely(pg_atomic_read_u32(run_phase) == phase));

	return iters - left;
}

#define LOOP_CASE(constant, hammer, ...) \
	case constant: \
		return (hammer)->waiter.strategy.nesting_check ? \
				   Loop(hammer, __VA_ARGS__, constant, true) : \
				   Loop(hammer, __VA_ARGS__, constant, false)

/* Define a HammerFunction.  If "atomic", the counter takes a fetch-add. */
#define DEFINE_HAMMER_EXTENDED(name, try, wait, release, atomic) \
	static pg_noinline bool name##Contend(Hammer *hammer, Lock *lock) \
	{ \
		return Contend(hammer, lock, wait, release); \
	} \
	static uint64 name(Hammer *hammer, uint64 iters) \
	{ \
		switch (hammer->kind) \
		{ \
			LOOP_CASE(LOOP_BARE, hammer, iters, try, name##Contend, release, atomic); \
			LOOP_CASE(LOOP_EXTRA, hammer, iters, try, name##Contend, release, atomic); \
			LOOP_CASE(LOOP_WORKLOAD, hammer, iters, try, name##Contend, release, atomic); \
			LOOP_CASE(LOOP_SPECIAL, hammer, iters, try, name##Contend, release, atomic); \
		} \
		pg_unreachable(); \
	} \
	extern int no_such_variable

#define DEFINE_HAMMER(name, try, wait, release) \
	DEFINE_HAMMER_EXTENDED(name, try, wait, release, false)

#endif /* SPINSTRESS_HAMMER_H */

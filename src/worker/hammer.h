/*-------------------------------------------------------------------------
 *
 * hammer.h
 *	  The measured loop.
 *
 * It is written once.  loop.c makes copies of it for each lock, in which
 * the lock's functions and the kind of loop are constants, so that a copy
 * holds no test for a feature that it does not have.  Rare events, such as a
 * stall, are left to RunHammer(), which calls for a burst of ordinary
 * acquisitions and then for one special one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_HAMMER_H
#define SPINSTRESS_HAMMER_H

#include "port/pages.h"
#include "shared/busy.h"
#include "shared/histogram.h"
#include "shared/lock.h"
#include "shared/request.h"
#include "shared/tally.h"
#include "worker/presets.h"

/* Busy work is done in pieces no longer than this, to notice the stop. */
#define WORK_PIECE_LOOPS 16384

/* What a copy of the loop can do, beyond lock, increment and unlock. */
#define DOES_HOLD 0x1	  /* busy work under the lock */
#define DOES_WORKLOAD 0x2 /* think, locks and cachelines */
#define DOES_READS 0x4
#define DOES_SPECIALS 0x8 /* samples, stalls and page faults */

typedef enum LoopKind
{
	LOOP_BARE = 0,
	LOOP_EXTRA = DOES_HOLD,
	LOOP_WORKLOAD = DOES_HOLD | DOES_WORKLOAD,
	LOOP_BARE_READS = DOES_READS,
	LOOP_WORKLOAD_READS = LOOP_WORKLOAD | DOES_READS,
	LOOP_SPECIAL = LOOP_WORKLOAD_READS | DOES_SPECIALS
} LoopKind;

/* A worker's private state during the timed section. */
typedef struct Hammer
{
	Waiter waiter; /* first, so that a lock's Waiter leads back here */

	/* What to do. */
	const Workload *workload;
	StressLock *locks; /* the first of those that this worker picks from */
	CacheLine *lines;  /* and the further cache lines that it guards */
	uint32 nlocks;
	uint32 stride;
	uint32 cachelines;
	uint32 read_share; /* of WHOLE_SHARE */
	uint64 hold_loops; /* includes the strategy's extra */
	uint64 think_loops;
	Histogram *histograms[ACCESS_MODES]; /* NULL unless waits are timed */
	FreshPages fresh_pages;

	/* The current burst. */
	LoopKind kind;
	bool sampling;
	bool stalling;
	volatile char *fault; /* a page to write under the lock, or NULL */
	uint32 phase;		  /* the burst ends when the run's differs */
	uint64 work;		  /* carries the chain of busy work along */

	/* The nesting check. */
	bool nesting_check;
	volatile bool holding;
	bool nested;

	StressLock *volatile lock; /* the one in use, for the signal handlers */

	/* What happened. */
	ModeTally modes[ACCESS_MODES];
	uint64 torn_reads;
	bool lock_lost; /* a wait failed before the stop */

	/*
	 * Fairness compares the workers' acquisitions at the moment when the phase
	 * first changed, and the warm-up ends at such a moment too.  A worker that was
	 * waiting then completes one more before it looks at the phase, and "late" says
	 * that this one belongs to the new phase.
	 */
	uint64 share;
	bool late;
	int64 warm_up_writes;

	/* What is under way, and after the stop, what was cut short. */
	AccessMode wait_mode;
	uint64 hold_loops_left;
	uint64 think_loops_left;
	int64 stall_end;
} Hammer;

/* What one lock guards. */
typedef struct Guarded
{
	volatile uint64 *counter;
	CacheLine *lines;
} Guarded;

typedef bool (*ContendFunction)(Hammer *hammer, StressLock *lock);

extern void RunHammer(Hammer *hammer, const Preset *preset, uint64 iters);
extern uint64 LongBusyWork(Hammer *hammer, uint64 value, uint64 loops, uint64 *left);
extern void Stall(Hammer *hammer);

/* Do so many loops of work.  If the stop cuts it short, *left is the number not done. */
static pg_always_inline uint64
BusyWork(Hammer *hammer, uint64 value, uint64 loops, uint64 *left)
{
	if (unlikely(loops > WORK_PIECE_LOOPS))
		return LongBusyWork(hammer, value, loops, left);
	return loops > 0 ? MultiplyChain(value, loops) : value;
}

/* Stop the clock on a timed wait, and record it. */
static inline void
FinishWait(Hammer *hammer, AccessMode mode)
{
	ModeTally *tally = &hammer->modes[mode];
	int64 waited = NowNs() - hammer->waiter.wait_start;

	hammer->waiter.wait_start = 0;
	hammer->histograms[mode]->counts[BucketOf(waited)]++;
	tally->wait_max = Max(tally->wait_max, waited);
	tally->samples++;
}

/*
 * Wait for a lock after a failed first try.  Returns false, holding nothing,
 * if the run has stopped: a lock won after the stop does not count.
 */
static pg_always_inline bool
Contend(Hammer *hammer, StressLock *lock, AccessMode mode, AcquireFunction wait,
		ReleaseFunction release)
{
	Waiter *me = &hammer->waiter;
	uint32 phase;

	me->spins++;
	hammer->wait_mode = mode;
	BeginWait(me);

	if (!wait(me, lock->state))
	{
		hammer->lock_lost = !MustStop(me);
		return false;
	}

	phase = pg_atomic_read_u32(me->phase);
	if (unlikely((phase | hammer->phase) != 0))
	{
		if (phase & PHASE_STOPPED)
		{
			release(me, lock->state);
			return false;
		}
		if (phase & PHASE_WARMING_UP)
		{
			me->wait_start = 0;
			return true;
		}
		hammer->late = phase != hammer->phase;
	}

	hammer->modes[mode].contended++;
	if (hammer->waiter.wait_start != 0)
		FinishWait(hammer, mode);
	return true;
}

static pg_always_inline void
CheckNesting(Hammer *hammer, bool acquiring)
{
	if (unlikely(hammer->holding == acquiring))
		hammer->nested = true;
	hammer->holding = acquiring;
}

/*
 * Keep the lock for as long as the workload says.  The busy work starts from
 * a value read under the lock, or the CPU would run ahead with it while the
 * cache line is on its way.
 */
static pg_always_inline void
Hold(Hammer *hammer, uint64 value, LoopKind kind)
{
	if (kind & DOES_HOLD)
		hammer->work =
			BusyWork(hammer, hammer->work ^ value, hammer->hold_loops, &hammer->hold_loops_left);
	if ((kind & DOES_SPECIALS) && hammer->fault)
		*hammer->fault = 1;
	if ((kind & DOES_SPECIALS) && hammer->stalling)
		Stall(hammer);
}

/*
 * Do a writer's work under the lock.  It reads the counter first and writes it last, so that two
 * writers lose an update whenever they overlap.
 */
static pg_always_inline void
WriteGuarded(Hammer *hammer, Guarded data, LoopKind kind, Increment increment)
{
	uint64 count = increment == INCREMENT_FETCH_ADD ?
					   __atomic_fetch_add(data.counter, 1, __ATOMIC_RELAXED) :
				   increment == INCREMENT_CAS ? __atomic_load_n(data.counter, __ATOMIC_RELAXED) :
												*data.counter;

	while (increment == INCREMENT_CAS &&
		   !__atomic_compare_exchange_n(data.counter, &count, count + 1, false, __ATOMIC_RELAXED,
										__ATOMIC_RELAXED))
		hammer->waiter.spins++;

	Hold(hammer, count, kind);
	for (uint32 i = 0; (kind & DOES_WORKLOAD) && i < hammer->cachelines; i++)
		data.lines[i].word = count;

	if (increment == INCREMENT_PLAIN)
		*data.counter = count + 1;
}

static pg_always_inline uint64
SumGuarded(const Hammer *hammer, Guarded data, LoopKind kind)
{
	uint64 sum = *data.counter;

	for (uint32 i = 0; (kind & DOES_WORKLOAD) && i < hammer->cachelines; i++)
		sum += data.lines[i].word;
	return sum;
}

/*
 * Do a reader's work under the lock.  If the data changes meanwhile, a writer was inside.  The
 * atomic controls promise nothing else, so they are excused.
 */
static pg_always_inline void
ReadGuarded(Hammer *hammer, Guarded data, LoopKind kind, Increment increment)
{
	uint64 before = SumGuarded(hammer, data, kind);

	Hold(hammer, before, kind);
	if (increment == INCREMENT_PLAIN && unlikely(SumGuarded(hammer, data, kind) != before))
		hammer->torn_reads++;
	hammer->modes[MODE_READ].acquisitions++;
}

/* Make one acquisition, from the first try to the release.  False if the wait was given up. */
static pg_always_inline bool
TakeTurn(Hammer *hammer, StressLock *lock, Guarded data, AccessMode mode, AcquireFunction try,
		 ContendFunction contend, ReleaseFunction release, Increment increment, LoopKind kind,
		 bool nesting_check)
{
	Waiter *me = &hammer->waiter;
	bool sampling = (kind & DOES_SPECIALS) && hammer->sampling;

	if (nesting_check)
		CheckNesting(hammer, true);
	if (sampling)
		hammer->waiter.wait_start = NowNs();
	if (unlikely(!try(me, lock->state)) && !contend(hammer, lock))
		return false;
	if (sampling && hammer->waiter.wait_start != 0)
		FinishWait(hammer, mode);

	if (mode == MODE_READ)
		ReadGuarded(hammer, data, kind, increment);
	else
		WriteGuarded(hammer, data, kind, increment);

	release(me, lock->state);
	if (nesting_check)
		CheckNesting(hammer, false);
	return true;
}

static pg_always_inline bool
NextIsRead(Hammer *hammer)
{
	return hammer->read_share == WHOLE_SHARE ||
		   (hammer->read_share > 0 &&
			RandomBelow(&hammer->waiter.prng, WHOLE_SHARE) < hammer->read_share);
}

/* Make iters acquisitions, or fewer if the phase changes; returns how many. */
static pg_always_inline uint64
Loop(Hammer *hammer, uint64 iters, AcquireFunction try, ContendFunction contend,
	 ReleaseFunction release, AcquireFunction read_try, ContendFunction read_contend,
	 ReleaseFunction read_release, Increment increment, LoopKind kind, bool nesting_check)
{
	pg_atomic_uint32 *run_phase = hammer->waiter.phase;
	uint32 phase = hammer->phase;
	StressLock *lock = hammer->locks;
	Guarded data = {CounterOf(lock, hammer->stride), hammer->lines};
	uint64 left = iters;

	do
	{
		if ((kind & DOES_WORKLOAD) && hammer->nlocks > 1)
		{
			size_t number = RandomBelow(&hammer->waiter.prng, hammer->nlocks);

			hammer->lock = lock = (StressLock *) ((char *) hammer->locks + number * hammer->stride);
			data = (Guarded){CounterOf(lock, hammer->stride),
							 hammer->lines + number * hammer->cachelines};
		}

		if ((kind & DOES_READS) && NextIsRead(hammer))
		{
			if (!TakeTurn(hammer, lock, data, MODE_READ, read_try, read_contend, read_release,
						  increment, kind, nesting_check))
				break;
		}
		else if (!TakeTurn(hammer, lock, data, MODE_WRITE, try, contend, release, increment, kind,
						   nesting_check))
			break;

		if (kind & DOES_WORKLOAD)
			hammer->work =
				BusyWork(hammer, hammer->work, hammer->think_loops, &hammer->think_loops_left);
	} while (--left > 0 && likely(pg_atomic_read_u32(run_phase) == phase));

	return iters - left;
}

#define LOOP_CASE(constant, ...) \
	case constant: \
		return hammer->nesting_check ? Loop(hammer, iters, __VA_ARGS__, constant, true) : \
									   Loop(hammer, iters, __VA_ARGS__, constant, false)

#define LOOP_CASES(...) \
	LOOP_CASE(LOOP_BARE, __VA_ARGS__); \
	LOOP_CASE(LOOP_EXTRA, __VA_ARGS__); \
	LOOP_CASE(LOOP_WORKLOAD, __VA_ARGS__); \
	LOOP_CASE(LOOP_BARE_READS, __VA_ARGS__); \
	LOOP_CASE(LOOP_WORKLOAD_READS, __VA_ARGS__); \
	LOOP_CASE(LOOP_SPECIAL, __VA_ARGS__)

#define DEFINE_LOOP(name, try, wait, release, read_try, read_wait, read_release, increment) \
	static pg_noinline bool name##Contend(Hammer *hammer, StressLock *lock) \
	{ \
		return Contend(hammer, lock, MODE_WRITE, wait, release); \
	} \
	static pg_noinline bool name##ContendToRead(Hammer *hammer, StressLock *lock) \
	{ \
		return Contend(hammer, lock, MODE_READ, read_wait, read_release); \
	} \
	static uint64 name(Hammer *hammer, uint64 iters) \
	{ \
		switch (hammer->kind) \
		{ \
			LOOP_CASES(try, name##Contend, release, read_try, name##ContendToRead, read_release, \
					   increment); \
		} \
		pg_unreachable(); \
	} \
	extern int no_such_variable

#endif /* SPINSTRESS_HAMMER_H */

/*-------------------------------------------------------------------------
 *
 * measured_loop.h
 *	  The measured loop.
 *
 * The loop is written once, here, and loop.c makes copies of it for each lock.  In
 * each copy, the lock's functions and the set of features are compile-time constants,
 * so a copy never tests for a feature that it does not use.
 *
 * Rare events, such as a stall, are scheduled by RunLoop().  It calls one copy for a
 * burst of ordinary acquisitions, and then the LOOP_SPECIAL copy for the single
 * acquisition that has the event.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MEASURED_LOOP_H
#define SPINSTRESS_MEASURED_LOOP_H

#include "port/pages.h"
#include "shared/busy.h"
#include "shared/histogram.h"
#include "shared/lock.h"
#include "shared/request.h"
#include "shared/tally.h"
#include "worker/presets.h"

/* Longer busy work is split into pieces of this size, so that we notice when the run stops. */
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
typedef struct LoopState
{
	Waiter waiter; /* must be first, so that a Waiter can be cast to a LoopState */

	/* What to do. */
	const Workload *workload;
	StressLock *locks; /* the first of those that this worker picks from */
	CacheLine *lines;  /* the additional cache lines that it protects */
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
	uint32 phase;		  /* the burst ends when the run's phase differs from this */
	uint64 work;		  /* the latest result of the busy work */

	/* The nesting check. */
	bool nesting_check;
	volatile bool holding;
	bool nested;

	StressLock *volatile lock; /* the one in use, for the signal handlers */

	/* What happened. */
	ModeTally modes[ACCESS_MODES];
	uint64 torn_reads;
	bool lock_lost; /* a wait failed although the run had not stopped */

	/*
	 * "share" is this worker's number of acquisitions when the first worker finished
	 * or the run stopped.  Fairness is computed from it.
	 *
	 * A worker that is waiting when the phase changes completes that acquisition
	 * before the loop sees the change.  It then sets "late", so that RunLoop() counts
	 * the acquisition in the new phase.  The same applies at the end of the warm-up.
	 */
	uint64 share;
	bool late;
	int64 warm_up_writes;

	/* What is in progress.  After the run has stopped, this is what was left unfinished. */
	AccessMode wait_mode;
	uint64 hold_loops_left;
	uint64 think_loops_left;
	int64 stall_end;
} LoopState;

/* What one lock guards. */
typedef struct Guarded
{
	volatile uint64 *counter;
	CacheLine *lines;
} Guarded;

typedef bool (*ContendFunction)(LoopState *loop, StressLock *lock);

extern void RunLoop(LoopState *loop, const Preset *preset, uint64 iters);
extern uint64 LongBusyWork(LoopState *loop, uint64 value, uint64 loops, uint64 *left);
extern void Stall(LoopState *loop);

/* Do busy work.  If the run stops meanwhile, *left is set to the number of loops not done. */
static pg_always_inline uint64
BusyWork(LoopState *loop, uint64 value, uint64 loops, uint64 *left)
{
	if (unlikely(loops > WORK_PIECE_LOOPS))
		return LongBusyWork(loop, value, loops, left);
	return loops > 0 ? MultiplyChain(value, loops) : value;
}

/* Stop the clock on a timed wait, and record it. */
static inline void
FinishWait(LoopState *loop, AccessMode mode)
{
	ModeTally *tally = &loop->modes[mode];
	int64 waited = NowNs() - loop->waiter.wait_start;

	loop->waiter.wait_start = 0;
	loop->histograms[mode]->counts[BucketOf(waited)]++;
	tally->wait_max = Max(tally->wait_max, waited);
	tally->samples++;
}

/*
 * Wait for a lock after the first attempt has failed, and count the wait.
 *
 * Returns false, without holding the lock, if the run has stopped.  The run may stop
 * between the wait's last check and its success.  We then release the lock again,
 * because an acquisition after the stop must not be counted.
 */
static pg_always_inline bool
Contend(LoopState *loop, StressLock *lock, AccessMode mode, AcquireFunction wait,
		ReleaseFunction release)
{
	Waiter *me = &loop->waiter;
	uint32 phase;

	me->spins++;
	loop->wait_mode = mode;
	BeginWait(me);

	if (!wait(me, lock->state))
	{
		loop->lock_lost = !MustStop(me);
		return false;
	}

	phase = pg_atomic_read_u32(me->phase);
	if (unlikely((phase | loop->phase) != 0))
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
		loop->late = phase != loop->phase;
	}

	loop->modes[mode].contended++;
	if (loop->waiter.wait_start != 0)
		FinishWait(loop, mode);
	return true;
}

/* Record an acquire or a release, and note if two of the same kind come in a row. */
static pg_always_inline void
CheckNesting(LoopState *loop, bool acquiring)
{
	if (unlikely(loop->holding == acquiring))
		loop->nested = true;
	loop->holding = acquiring;
}

/*
 * Hold the lock for as long as the workload says.  The busy work starts from a value
 * that was read under the lock.  Otherwise the CPU could execute it speculatively
 * while it is still waiting for the lock's cache line.
 */
static pg_always_inline void
Hold(LoopState *loop, uint64 value, LoopKind kind)
{
	if (kind & DOES_HOLD)
		loop->work = BusyWork(loop, loop->work ^ value, loop->hold_loops, &loop->hold_loops_left);
	if ((kind & DOES_SPECIALS) && loop->fault)
		*loop->fault = 1;
	if ((kind & DOES_SPECIALS) && loop->stalling)
		Stall(loop);
}

/*
 * Do a writer's work under the lock.  It reads the counter first and writes it last, so that two
 * writers lose an update whenever they overlap.
 */
static pg_always_inline void
WriteGuarded(LoopState *loop, Guarded data, LoopKind kind, Increment increment)
{
	uint64 count;

	if (increment == INCREMENT_FETCH_ADD)
		count = __atomic_fetch_add(data.counter, 1, __ATOMIC_RELAXED);
	else if (increment == INCREMENT_CAS)
	{
		count = __atomic_load_n(data.counter, __ATOMIC_RELAXED);
		while (!__atomic_compare_exchange_n(data.counter, &count, count + 1, false,
											__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			loop->waiter.spins++;
	}
	else
		count = *data.counter;

	Hold(loop, count, kind);
	for (uint32 i = 0; (kind & DOES_WORKLOAD) && i < loop->cachelines; i++)
		data.lines[i].word = count;

	if (increment == INCREMENT_PLAIN)
		*data.counter = count + 1;
}

static pg_always_inline uint64
SumGuarded(const LoopState *loop, Guarded data, LoopKind kind)
{
	uint64 sum = *data.counter;

	for (uint32 i = 0; (kind & DOES_WORKLOAD) && i < loop->cachelines; i++)
		sum += data.lines[i].word;
	return sum;
}

/*
 * Do a reader's work under the lock.  If the data changes meanwhile, the lock let a
 * writer in.  That is not counted for the atomic controls, which do not exclude
 * writers.
 */
static pg_always_inline void
ReadGuarded(LoopState *loop, Guarded data, LoopKind kind, Increment increment)
{
	uint64 before = SumGuarded(loop, data, kind);

	Hold(loop, before, kind);
	if (increment == INCREMENT_PLAIN && unlikely(SumGuarded(loop, data, kind) != before))
		loop->torn_reads++;
	loop->modes[MODE_READ].acquisitions++;
}

/* Acquire the lock, do the work, and release it.  Returns false if the wait was given up. */
static pg_always_inline bool
AcquireAndRelease(LoopState *loop, StressLock *lock, Guarded data, AccessMode mode,
				  AcquireFunction try, ContendFunction contend, ReleaseFunction release,
				  Increment increment, LoopKind kind, bool nesting_check)
{
	Waiter *me = &loop->waiter;
	bool sampling = (kind & DOES_SPECIALS) && loop->sampling;

	if (nesting_check)
		CheckNesting(loop, true);
	if (sampling)
		loop->waiter.wait_start = NowNs();
	if (unlikely(!try(me, lock->state)) && !contend(loop, lock))
		return false;
	if (sampling && loop->waiter.wait_start != 0)
		FinishWait(loop, mode);

	if (mode == MODE_READ)
		ReadGuarded(loop, data, kind, increment);
	else
		WriteGuarded(loop, data, kind, increment);

	release(me, lock->state);
	if (nesting_check)
		CheckNesting(loop, false);
	return true;
}

static pg_always_inline bool
NextIsRead(LoopState *loop)
{
	return loop->read_share == WHOLE_SHARE ||
		   (loop->read_share > 0 &&
			RandomBelow(&loop->waiter.prng, WHOLE_SHARE) < loop->read_share);
}

/* Make "iters" acquisitions, or fewer if the phase changes.  Returns how many were made. */
static pg_always_inline uint64
Loop(LoopState *loop, uint64 iters, AcquireFunction try, ContendFunction contend,
	 ReleaseFunction release, AcquireFunction read_try, ContendFunction read_contend,
	 ReleaseFunction read_release, Increment increment, LoopKind kind, bool nesting_check)
{
	pg_atomic_uint32 *run_phase = loop->waiter.phase;
	uint32 phase = loop->phase;
	StressLock *lock = loop->locks;
	Guarded data = {CounterOf(lock, loop->stride), loop->lines};
	uint64 left = iters;

	do
	{
		if ((kind & DOES_WORKLOAD) && loop->nlocks > 1)
		{
			size_t number = RandomBelow(&loop->waiter.prng, loop->nlocks);

			loop->lock = lock = (StressLock *) ((char *) loop->locks + number * loop->stride);
			data =
				(Guarded){CounterOf(lock, loop->stride), loop->lines + number * loop->cachelines};
		}

		if ((kind & DOES_READS) && NextIsRead(loop))
		{
			if (!AcquireAndRelease(loop, lock, data, MODE_READ, read_try, read_contend,
								   read_release, increment, kind, nesting_check))
				break;
		}
		else if (!AcquireAndRelease(loop, lock, data, MODE_WRITE, try, contend, release, increment,
									kind, nesting_check))
			break;

		if (kind & DOES_WORKLOAD)
			loop->work = BusyWork(loop, loop->work, loop->think_loops, &loop->think_loops_left);
	} while (--left > 0 && likely(pg_atomic_read_u32(run_phase) == phase));

	return iters - left;
}

#define LOOP_CASE(constant, ...) \
	case constant: \
		return loop->nesting_check ? Loop(loop, iters, __VA_ARGS__, constant, true) : \
									 Loop(loop, iters, __VA_ARGS__, constant, false)

#define LOOP_CASES(...) \
	LOOP_CASE(LOOP_BARE, __VA_ARGS__); \
	LOOP_CASE(LOOP_EXTRA, __VA_ARGS__); \
	LOOP_CASE(LOOP_WORKLOAD, __VA_ARGS__); \
	LOOP_CASE(LOOP_BARE_READS, __VA_ARGS__); \
	LOOP_CASE(LOOP_WORKLOAD_READS, __VA_ARGS__); \
	LOOP_CASE(LOOP_SPECIAL, __VA_ARGS__)

#define DEFINE_LOOP(name, try, wait, release, read_try, read_wait, read_release, increment) \
	static pg_noinline bool name##Contend(LoopState *loop, StressLock *lock) \
	{ \
		return Contend(loop, lock, MODE_WRITE, wait, release); \
	} \
	static pg_noinline bool name##ContendToRead(LoopState *loop, StressLock *lock) \
	{ \
		return Contend(loop, lock, MODE_READ, read_wait, read_release); \
	} \
	static uint64 name(LoopState *loop, uint64 iters) \
	{ \
		switch (loop->kind) \
		{ \
			LOOP_CASES(try, name##Contend, release, read_try, name##ContendToRead, read_release, \
					   increment); \
		} \
		pg_unreachable(); \
	} \
	extern int no_such_variable

#endif /* SPINSTRESS_MEASURED_LOOP_H */

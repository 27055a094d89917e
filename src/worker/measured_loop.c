/*-------------------------------------------------------------------------
 *
 * measured_loop.c
 *	  Drives the measured loop in bursts, and holds its rarely used parts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/ps_status.h"

#include "port/sleep.h"
#include "worker/measured_loop.h"

/*
 * A burst is one call of the measured loop, and the heartbeat is incremented after
 * each.  These limits on a burst's acquisitions and busy work keep it within a few
 * milliseconds of CPU time.
 */
#define MAX_BURST 8192
#define MAX_BURST_LOOPS (1 << 21)

/* A sample costs two clock readings, so we take one for about this much busy work. */
#define SAMPLE_SPACING_LOOPS 4096
#define CHEAPEST_ITERATION_LOOPS 4
#define MIN_SAMPLES 100

#define NEVER PG_UINT64_MAX

/* Do busy work in pieces, and check for the end of the run between them. */
uint64
LongBusyWork(LoopState *loop, uint64 value, uint64 loops, uint64 *left)
{
	while (loops > 0 && !MustStop(&loop->waiter))
	{
		uint64 piece = Min(loops, WORK_PIECE_LOOPS);

		value = MultiplyChain(value, piece);
		loops -= piece;
		(*loop->waiter.heartbeat)++;
	}
	*left = loops;
	return value;
}

/* Sleep with the lock held, as if preempted.  The process title shows who holds it. */
void
Stall(LoopState *loop)
{
	int64 left;

	set_ps_display("stalled holding the lock");
	loop->stall_end = NowNs() + loop->workload->stall;
	while ((left = loop->stall_end - NowNs()) > 0 && !MustStop(&loop->waiter))
		SleepFor(left);
	set_ps_display("running");
}

/*
 * Return the mean number of acquisitions from one sample to the next.  It depends only
 * on the request, because adapting it to the observed waits would bias the sample.
 * One loop of busy work takes about a nanosecond.
 */
static uint32
MeanSampleGap(const LoopState *loop, uint64 iters)
{
	const Workload *workload = loop->workload;
	uint64 work = loop->hold_loops + loop->think_loops + CHEAPEST_ITERATION_LOOPS;

	if (workload->latency == LATENCY_ALL)
		return 1;
	if (workload->stall_every > 0)
		work += workload->stall / workload->stall_every;
	return Max(Min(SAMPLE_SPACING_LOOPS / work, iters / MIN_SAMPLES), 1);
}

/* Draw a random gap, so that samples cannot synchronize with stalls or with the lock. */
static uint64
SampleGap(LoopState *loop, uint32 mean)
{
	return 1 + RandomBelow(&loop->waiter.prng, 2 * mean - 1);
}

/* Choose the copy of the loop with the fewest features that can run this workload. */
static LoopKind
OrdinaryKind(const LoopState *loop)
{
	bool bare = loop->think_loops == 0 && loop->nlocks == 1 && loop->cachelines == 0;

	if (loop->read_share > 0)
		return bare && loop->hold_loops == 0 ? LOOP_BARE_READS : LOOP_WORKLOAD_READS;
	if (!bare)
		return LOOP_WORKLOAD;
	return loop->hold_loops > 0 ? LOOP_EXTRA : LOOP_BARE;
}

/* For an event that occurs at every Nth acquisition, return the index of the first one. */
static uint64
FirstOfEvery(int every)
{
	return every > 0 ? (uint64) every - 1 : NEVER;
}

/*
 * Acquire the lock "iters" times, or until the run stops or something goes wrong.
 *
 * When latency is measured, every contended acquisition is timed, and one whose first
 * attempt succeeds counts as no wait.  If the lock cannot tell those two apart, we
 * time a random sample of all acquisitions instead.
 */
void
RunLoop(LoopState *loop, const Preset *preset, uint64 iters)
{
	const Workload *workload = loop->workload;
	LoopKind ordinary = OrdinaryKind(loop);
	uint64 work = 1 + loop->hold_loops + loop->think_loops;
	uint64 burst = Min(MAX_BURST, 1 + MAX_BURST_LOOPS / work);
	uint32 mean_gap = MeanSampleGap(loop, iters);
	bool sampled = preset->lock->hides_waits && workload->latency != LATENCY_OFF;
	uint64 next_sample = sampled ? SampleGap(loop, mean_gap) - 1 : NEVER;
	uint64 next_stall = FirstOfEvery(workload->stall_every);
	uint64 next_fault = FirstOfEvery(workload->fault_every);
	int64 *reads = &loop->modes[MODE_READ].acquisitions;
	uint64 done = 0;
	uint64 warm_up = 0; /* the acquisitions that do not count */
	int64 warm_up_reads = 0;

	loop->waiter.times_waits = workload->latency != LATENCY_OFF;
	while (done < iters && !loop->nested && !loop->lock_lost)
	{
		uint64 until = Min(Min(next_sample, next_stall), Min(next_fault, iters));
		bool event_due = done == until;
		bool sample_due = done == next_sample;
		uint64 count = event_due ? 1 : Min(until - done, burst);

		loop->phase = pg_atomic_read_u32(loop->waiter.phase);
		if (loop->phase & PHASE_STOPPED)
			break;

		loop->sampling = sample_due && !(loop->phase & PHASE_WARMING_UP);
		loop->stalling = done == next_stall;
		loop->fault = done == next_fault ? NextFreshPage(&loop->fresh_pages) : NULL;
		loop->late = false;
		loop->kind = event_due ? LOOP_SPECIAL : ordinary;
		done += preset->loop(loop, count);
		(*loop->waiter.heartbeat)++;

		/* loop->phase is the phase in which the burst began.  A late acquisition is not part of it.
		 */
		if (loop->phase & PHASE_WARMING_UP)
		{
			warm_up = done - loop->late;
			warm_up_reads = *reads - (loop->late && loop->wait_mode == MODE_READ);
		}
		if (loop->phase == 0)
			loop->share = done - loop->late - warm_up;
		if (sample_due)
			next_sample += SampleGap(loop, mean_gap);
		if (loop->stalling)
			next_stall += workload->stall_every;
		if (loop->fault)
			next_fault += workload->fault_every;
	}

	*reads -= warm_up_reads;
	loop->modes[MODE_WRITE].acquisitions = (int64) (done - warm_up) - *reads;
	loop->warm_up_writes = (int64) warm_up - warm_up_reads;
}

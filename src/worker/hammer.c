/*-------------------------------------------------------------------------
 *
 * hammer.c
 *	  Drives the measured loop in bursts, and holds its rarely used parts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/ps_status.h"

#include "port/sleep.h"
#include "worker/hammer.h"

/*
 * The heartbeat changes after each burst.  These limits on its acquisitions
 * and its busy work keep a burst within a few milliseconds of CPU time.
 */
#define MAX_BURST 8192
#define MAX_BURST_LOOPS (1 << 21)

/* A sample takes two clock readings.  Spread them over this much work. */
#define SAMPLE_SPACING_LOOPS 4096
#define CHEAPEST_ITERATION_LOOPS 4
#define MIN_SAMPLES 100

#define NEVER PG_UINT64_MAX

uint64
LongBusyWork(Hammer *hammer, uint64 value, uint64 loops, uint64 *left)
{
	while (loops > 0 && !MustStop(&hammer->waiter))
	{
		uint64 piece = Min(loops, WORK_PIECE_LOOPS);

		value = MultiplyChain(value, piece);
		loops -= piece;
		(*hammer->waiter.heartbeat)++;
	}
	*left = loops;
	return value;
}

/* Sleep with the lock held.  The title tells an onlooker who is to blame. */
void
Stall(Hammer *hammer)
{
	int64 left;

	set_ps_display("stalled holding the lock");
	hammer->stall_end = NowNs() + hammer->workload->stall;
	while ((left = hammer->stall_end - NowNs()) > 0 && !MustStop(&hammer->waiter))
		SleepFor(left);
	set_ps_display("running");
}

/*
 * Return the mean number of acquisitions from one sample to the next.  It depends on the request
 * alone, for following the waits would bias the sample.  A loop of busy work takes about a
 * nanosecond.
 */
static uint32
MeanSampleGap(const Hammer *hammer, uint64 iters)
{
	const Workload *workload = hammer->workload;
	uint64 work = hammer->hold_loops + hammer->think_loops + CHEAPEST_ITERATION_LOOPS;

	if (workload->latency == LATENCY_ALL)
		return 1;
	if (workload->stall_every > 0)
		work += workload->stall / workload->stall_every;
	return Max(Min(SAMPLE_SPACING_LOOPS / work, iters / MIN_SAMPLES), 1);
}

/* Draw a gap at random, so as not to fall into step with stalls or with the lock. */
static uint64
SampleGap(Hammer *hammer, uint32 mean)
{
	return 1 + RandomBelow(&hammer->waiter.prng, 2 * mean - 1);
}

/* Choose the lightest loop that does the ordinary acquisitions of this worker. */
static LoopKind
OrdinaryKind(const Hammer *hammer)
{
	bool bare = hammer->think_loops == 0 && hammer->nlocks == 1 && hammer->cachelines == 0;

	if (hammer->read_share > 0)
		return bare && hammer->hold_loops == 0 ? LOOP_BARE_READS : LOOP_WORKLOAD_READS;
	if (!bare)
		return LOOP_WORKLOAD;
	return hammer->hold_loops > 0 ? LOOP_EXTRA : LOOP_BARE;
}

/* Return the number, from 0, of the first acquisition with an event that comes at every Nth. */
static uint64
FirstOfEvery(int every)
{
	return every > 0 ? (uint64) every - 1 : NEVER;
}

/*
 * Acquire iters times, or until the run stops or something goes wrong.
 *
 * Every contended wait is timed, and a successful first try waits for nothing.
 * Only a lock that does not tell the two apart is sampled.
 */
void
RunHammer(Hammer *hammer, const Preset *preset, uint64 iters)
{
	const Workload *workload = hammer->workload;
	LoopKind ordinary = OrdinaryKind(hammer);
	uint64 burst =
		Min(MAX_BURST, 1 + MAX_BURST_LOOPS / (1 + hammer->hold_loops + hammer->think_loops));
	uint32 mean_gap = MeanSampleGap(hammer, iters);
	bool sampled = preset->lock->hides_waits && workload->latency != LATENCY_OFF;
	uint64 next_sample = sampled ? SampleGap(hammer, mean_gap) - 1 : NEVER;
	uint64 next_stall = FirstOfEvery(workload->stall_every);
	uint64 next_fault = FirstOfEvery(workload->fault_every);
	int64 *reads = &hammer->modes[MODE_READ].acquisitions;
	uint64 done = 0;
	uint64 warm_up = 0; /* the acquisitions that do not count */
	int64 warm_up_reads = 0;

	hammer->waiter.times_waits = workload->latency != LATENCY_OFF;
	while (done < iters && !hammer->nested && !hammer->lock_lost)
	{
		uint64 until = Min(Min(next_sample, next_stall), Min(next_fault, iters));
		bool sample_due = done == next_sample;

		hammer->phase = pg_atomic_read_u32(hammer->waiter.phase);
		if (hammer->phase & PHASE_STOPPED)
			break;

		hammer->sampling = sample_due && !(hammer->phase & PHASE_WARMING_UP);
		hammer->stalling = done == next_stall;
		hammer->fault = done == next_fault ? NextFreshPage(&hammer->fresh_pages) : NULL;
		hammer->late = false;
		hammer->kind = done == until ? LOOP_SPECIAL : ordinary;
		done += preset->loop(hammer, done == until ? 1 : Min(until - done, burst));
		(*hammer->waiter.heartbeat)++;

		if (hammer->phase & PHASE_WARMING_UP)
		{
			warm_up = done - hammer->late;
			warm_up_reads = *reads - (hammer->late && hammer->wait_mode == MODE_READ);
		}
		if (hammer->phase == 0)
			hammer->share = done - hammer->late - warm_up;
		if (sample_due)
			next_sample += SampleGap(hammer, mean_gap);
		if (hammer->stalling)
			next_stall += workload->stall_every;
		if (hammer->fault)
			next_fault += workload->fault_every;
	}

	*reads -= warm_up_reads;
	hammer->modes[MODE_WRITE].acquisitions = (int64) (done - warm_up) - *reads;
	hammer->warm_up_writes = (int64) warm_up - warm_up_reads;
}

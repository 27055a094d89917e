/*-------------------------------------------------------------------------
 *
 * hammer.c
 *	  Drives the measured loop in batches, and holds its rarely used parts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/ps_status.h"

#include "hammer.h"

/* Often enough for the heartbeat; rarely enough to cost nothing. */
#define MAX_BATCH 8192

/* A sample takes two clock readings.  Spread them over this much work. */
#define SAMPLE_SPACING_NS 4096
#define CHEAPEST_ITERATION_NS 4
#define SYSTEM_CALLS_NS 256
#define MIN_SAMPLES 100

#define NEVER PG_UINT64_MAX

uint64
LongBusyWork(Hammer *hammer, uint64 value, uint64 loops)
{
	while (loops > 0 && !MustStop(&hammer->waiter))
	{
		uint64 piece = Min(loops, WORK_PIECE_LOOPS);

		value = MultiplyChain(value, piece);
		loops -= piece;
		hammer->heartbeat = true;
	}
	return value;
}

/* Sleep with the lock held.  The title tells an onlooker who is to blame. */
void
Stall(Hammer *hammer)
{
	struct timespec left = NsTimespec(hammer->workload->stall);

	set_ps_display("stalled holding the lock");
	while (!MustStop(&hammer->waiter) && nanosleep(&left, &left) != 0)
		continue;
	set_ps_display("running");
}

/*
 * The mean number of acquisitions from one sample to the next.  It depends on
 * the request alone, for following the waits would bias the sample.
 */
static uint32
MeanSampleGap(const Workload *workload, const LockType *type, uint64 iters)
{
	uint64 work = (uint64) workload->hold + workload->think +
				  (type->enters_kernel ? SYSTEM_CALLS_NS : CHEAPEST_ITERATION_NS);

	if (workload->latency == LATENCY_ALL)
		return 1;
	if (workload->stall_every > 0)
		work += workload->stall / workload->stall_every;
	return Max(Min(SAMPLE_SPACING_NS / work, iters / MIN_SAMPLES), 1);
}

/* Gaps are random, so as not to fall into step with stalls or with the lock. */
static uint64
SampleGap(Hammer *hammer, uint32 mean)
{
	return 1 + RandomBelow(&hammer->waiter.prng, 2 * mean - 1);
}

/* The lightest loop that does the ordinary acquisitions of this run. */
static LoopKind
OrdinaryKind(const Hammer *hammer)
{
	const Workload *workload = hammer->workload;

	if (workload->hold || workload->think || workload->locks > 1 || workload->cachelines)
		return LOOP_WORKLOAD;
	return hammer->hold_loops > 0 ? LOOP_EXTRA : LOOP_BARE;
}

/* Acquire iters times, or until the run stops or something goes wrong. */
void
RunHammer(Hammer *hammer, const LockType *type, uint64 iters)
{
	LoopKind ordinary = OrdinaryKind(hammer);
	uint32 mean_gap = MeanSampleGap(hammer->workload, type, iters);
	uint32 stall_every = hammer->workload->stall_every;
	uint64 next_sample = hammer->histogram ? SampleGap(hammer, mean_gap) - 1 : NEVER;
	uint64 next_stall = stall_every ? stall_every - 1 : NEVER;
	uint64 done = 0;

	while (done < iters && !hammer->nested && !hammer->lock_lost)
	{
		uint64 until = Min(Min(next_sample, next_stall), iters);
		uint64 made;

		hammer->phase = pg_atomic_read_u32(hammer->waiter.phase);
		if (hammer->phase & PHASE_STOPPED)
			break;

		hammer->sampling = done == next_sample;
		hammer->stalling = done == next_stall;
		hammer->kind = done == until ? LOOP_SPECIAL : ordinary;
		made = type->hammer(hammer, done == until ? 1 : Min(until - done, MAX_BATCH));
		done += made;
		hammer->heartbeat = true;

		if (hammer->phase == 0)
			hammer->share = done - hammer->late;
		if (hammer->stalling)
			next_stall += stall_every;
		if (hammer->sampling)
		{
			hammer->samples += made;
			next_sample += SampleGap(hammer, mean_gap);
		}
	}
	hammer->acquisitions = done;
}

/*-------------------------------------------------------------------------
 *
 * segment.c
 *	  The shared memory of a pool's runs, and the changes of state that anyone may make.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/cpus.h"
#include "port/futex_calls.h"
#include "port/pages.h"
#include "shared/busy.h"
#include "shared/segment.h"

#define FAILURE_BITS 8

/* A checksum of the source, from the Makefile. */
const char BuildId[BUILD_ID_BYTES] = "spinstress build " CppAsString2(SOURCE_CHECKSUM);

/* No part is smaller than it is in "room", which is zeroes or an earlier layout. */
RunLayout
LayOutRun(const Request *request, RunLayout room)
{
	const Workload *workload = &request->workload;
	size_t workers = Max(request->workers, room.workers);
	size_t locks = workload->locks;
	RunLayout layout = {(int) workers,
						.stride = workload->stride ? (size_t) workload->stride : sizeof(CacheLine)};
	size_t histogram = CACHELINEALIGN(sizeof(Histogram));

	if (workload->latency != LATENCY_OFF)
		layout.modes = HasReaders(request) ? ACCESS_MODES : 1;

	/* The locks begin a page, so that no page holds both them and the leader's part. */
	layout.nodes = CACHELINEALIGN(offsetof(Run, slots) + workers * sizeof(StressSlot));
	layout.locks = TYPEALIGN(PageSize(), layout.nodes + workers * sizeof(CacheLine));
	layout.lines = layout.locks + CACHELINEALIGN(locks * layout.stride);
	layout.lines_end = layout.lines + locks * workload->cachelines * sizeof(CacheLine);
	layout.histograms = Max(layout.lines_end, room.histograms);
	layout.end = Max(layout.histograms + workers * layout.modes * histogram, room.end);
	return layout;
}

dsm_segment *
CreateSegment(RunLayout layout)
{
	dsm_segment *segment = dsm_create(layout.end, 0);
	Run *run = dsm_segment_address(segment);

	Assert((uintptr_t) run % PG_CACHE_LINE_SIZE == 0);
	memset(run, 0, layout.locks);

	/* No two pools of a server are formed in the same nanosecond. */
	run->nonce = NowNs();
	run->leader_latch = MyLatch;
	run->layout = layout;
	pg_atomic_init_u32(&run->failure, FAILURE_NONE);
	return segment;
}

/*
 * Write a request that fits the segment, while the pool is idle, and clear the part
 * before the locks.  The workers clear the rest.
 *
 * A signal may make an idle worker call FailRun() meanwhile, and we may undo what
 * that does to the gate and the phase.  But it records the cause first, so the
 * caller must look for one after this, before it summons anybody.
 */
void
PostRun(Run *run, const Request *request)
{
	const Workload *workload = &request->workload;

	run->request = *request;
	run->layout = LayOutRun(request, run->layout);
	run->cpus = CountUsableCpus(&workload->cpus, request->workers);
	run->loops_per_us = workload->loops_per_us;
	if (run->loops_per_us == 0 && LongestWork(request) > 0)
		run->loops_per_us = CalibratedLoopsPerUs();
	run->lock_resource = 0;
	run->seed = NowNs();

	pg_atomic_init_u32(&run->gate, 0);
	pg_atomic_init_u32(&run->ready, 0);
	pg_atomic_init_u32(&run->awake, 0);
	pg_atomic_init_u32(&run->done, 0);
	pg_atomic_init_u64(&run->start, 0);
	pg_atomic_init_u32(&run->phase, request->warm_up ? PHASE_WARMING_UP : 0);
	run->warm = 0;
	run->stop = PG_INT64_MAX;

	memset((char *) run + run->layout.nodes, 0, request->workers * sizeof(CacheLine));
	for (int i = 0; i < request->workers; i++)
		run->slots[i].tally = (Tally){0};
	pg_memory_barrier();
}

static void
WakeWorker(StressSlot *slot)
{
	if (slot->latch)
		SetLatch(slot->latch);
}

/* Set the run's workers going.  Those that are launched later begin by themselves. */
void
SummonWorkers(Run *run)
{
	run->pool_size = Max(run->pool_size, run->request.workers);
	pg_write_barrier();
	for (int i = 0; i < run->request.workers; i++)
	{
		run->slots[i].done = false;
		WakeWorker(&run->slots[i]);
	}
}

/* When the run's time is up; never, until it has started. */
int64
RunDeadline(Run *run)
{
	int64 start = (int64) pg_atomic_read_u64(&run->start);

	if (start == 0)
		return PG_INT64_MAX;
	return start + run->request.warm_up +
		   (run->request.duration ? run->request.duration : UNTIMED_LIMIT);
}

/* The remaining functions are safe in a signal handler. */

void
OpenGate(Run *run, uint32 bit)
{
	pg_atomic_fetch_or_u32(&run->gate, bit);
	FutexWake(&run->gate, PG_INT32_MAX);
}

void
EndWarmUp(Run *run, int64 now)
{
	if (pg_atomic_fetch_and_u32(&run->phase, ~PHASE_WARMING_UP) & PHASE_WARMING_UP)
		run->warm = now;
}

static void
StopRun(Run *run, int64 now)
{
	if (!(pg_atomic_fetch_or_u32(&run->phase, PHASE_STOPPED) & PHASE_STOPPED))
		run->stop = now;
}

/* End a run whose deadline has passed. */
void
ExpireRun(Run *run, int64 now)
{
	if (run->request.duration)
		StopRun(run, now);
	else
		FailRun(run, FAILURE_TIME_LIMIT, NO_WORKER);
}

/*
 * Leave any run without a result, and make the pool exit.  The first cause is the
 * one reported.  A later caller repeats the remaining steps unless they are seen to
 * be done, because the first may have been frozen in the middle.
 */
void
FailRun(Run *run, Failure failure, int worker)
{
	uint32 none = FAILURE_NONE;

	if (!pg_atomic_compare_exchange_u32(&run->failure, &none,
										(uint32) (worker + 1) << FAILURE_BITS | failure) &&
		(pg_atomic_read_u32(&run->gate) & GATE_LEAVE))
		return;

	StopRun(run, NowNs());
	SetLatch(run->leader_latch);
	for (int i = 0; i < run->pool_size; i++)
		WakeWorker(&run->slots[i]);
	OpenGate(run, GATE_LEAVE);
}

/* Why the pool has ended, if it has.  "worker" may be NULL. */
Failure
RunFailure(Run *run, int *worker)
{
	uint32 word = pg_atomic_read_u32(&run->failure);

	if (worker)
		*worker = (int) (word >> FAILURE_BITS) - 1;
	return (Failure) (word & ((1 << FAILURE_BITS) - 1));
}

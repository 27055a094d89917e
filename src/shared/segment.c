/*-------------------------------------------------------------------------
 *
 * segment.c
 *	  The shared memory of a worker pool, and the states of a run.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/cpus.h"
#include "port/futex_calls.h"
#include "port/pages.h"
#include "shared/busy.h"
#include "shared/segment.h"

/* run->failure has the Failure in this many low bits, and the worker's index + 1 above them. */
#define FAILURE_BITS 8

/* A checksum of the source, from the Makefile. */
const char BuildId[BUILD_ID_BYTES] = "spinstress build " CppAsString2(SOURCE_CHECKSUM);

/*
 * Compute the layout of the segment for a request.  "room" is an earlier layout, or
 * zeroes.  No part of the new layout is smaller than in that one, so that a segment
 * which fits a large run also serves the smaller ones.
 */
RunLayout
LayOutRun(const Request *request, RunLayout room)
{
	const Workload *workload = &request->workload;
	size_t workers = Max(request->workers, room.workers);
	size_t locks = workload->locks;
	size_t stride = workload->stride ? (size_t) workload->stride : sizeof(CacheLine);
	RunLayout layout = {.workers = (int) workers, .stride = stride};
	size_t histogram = CACHELINEALIGN(sizeof(Histogram));

	if (workload->latency != LATENCY_OFF)
		layout.modes = HasReaders(request) ? ACCESS_MODES : 1;

	/* The locks start on a new page, so that they can be moved to another NUMA node. */
	layout.nodes = CACHELINEALIGN(offsetof(Run, slots) + workers * sizeof(StressSlot));
	layout.locks = TYPEALIGN(PageSize(), layout.nodes + workers * sizeof(CacheLine));
	layout.lines = layout.locks + CACHELINEALIGN(locks * layout.stride);
	layout.lines_end = layout.lines + locks * workload->cachelines * sizeof(CacheLine);
	layout.histograms = Max(layout.lines_end, room.histograms);
	layout.end = Max(layout.histograms + workers * layout.modes * histogram, room.end);
	return layout;
}

/* Create the segment for a new worker pool. */
dsm_segment *
CreateSegment(RunLayout layout)
{
	dsm_segment *segment = dsm_create(layout.end, 0);
	Run *run = dsm_segment_address(segment);

	Assert((uintptr_t) run % PG_CACHE_LINE_SIZE == 0);
	memset(run, 0, layout.locks);

	/* The time identifies the segment, since no two pools start in the same nanosecond. */
	run->nonce = NowNs();
	run->leader_latch = MyLatch;
	run->layout = layout;
	pg_atomic_init_u32(&run->failure, FAILURE_NONE);
	return segment;
}

/*
 * Write the next request into the segment, and reset the control state.  The request
 * must fit, and the workers must be idle.  They clear the locks and the histograms
 * themselves.
 *
 * An idle worker can receive SIGTERM at any moment and call FailRun().  If that
 * happens now, we may overwrite the bits that it sets in "gate" and "phase".  But
 * FailRun() first records the cause in "failure", which we do not reset.  So the
 * caller must check RunFailure() after this function, before it wakes any worker.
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

/* Wake the workers that the run needs.  Any that are launched later start without this. */
void
WakeWorkersForRun(Run *run)
{
	run->pool_size = Max(run->pool_size, run->request.workers);
	pg_write_barrier();
	for (int i = 0; i < run->request.workers; i++)
	{
		run->slots[i].done = false;
		WakeWorker(&run->slots[i]);
	}
}

/* Return the time at which the run must stop, or PG_INT64_MAX if it has not started. */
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

/* Set a bit of the gate, and wake all workers that sleep on it. */
void
OpenGate(Run *run, uint32 bit)
{
	pg_atomic_fetch_or_u32(&run->gate, bit);
	FutexWake(&run->gate, PG_INT32_MAX);
}

/* End the warm-up.  Every worker calls this, and the first one records the time. */
void
EndWarmUp(Run *run, int64 now)
{
	if (pg_atomic_fetch_and_u32(&run->phase, ~PHASE_WARMING_UP) & PHASE_WARMING_UP)
		run->warm = now;
}

/* Tell the workers to stop.  The first caller records the time. */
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
 * Abort the current run, if there is one, and make all workers exit.
 *
 * Several processes may call this at once, and the first one's cause is reported.
 * That process could be frozen after recording the cause and before waking the others.
 * So a later caller repeats the remaining steps, unless GATE_LEAVE, which is set last,
 * shows that they are complete.
 */
void
FailRun(Run *run, Failure failure, int worker)
{
	uint32 expected = FAILURE_NONE;
	uint32 cause = (uint32) (worker + 1) << FAILURE_BITS | failure;
	bool first = pg_atomic_compare_exchange_u32(&run->failure, &expected, cause);

	if (!first && (pg_atomic_read_u32(&run->gate) & GATE_LEAVE))
		return;

	StopRun(run, NowNs());
	SetLatch(run->leader_latch);
	for (int i = 0; i < run->pool_size; i++)
		WakeWorker(&run->slots[i]);
	OpenGate(run, GATE_LEAVE);
}

/* Return why the pool has ended, or FAILURE_NONE.  Also sets *worker, unless it is NULL. */
Failure
RunFailure(Run *run, int *worker)
{
	uint32 word = pg_atomic_read_u32(&run->failure);

	if (worker)
		*worker = (int) (word >> FAILURE_BITS) - 1;
	return (Failure) (word & ((1 << FAILURE_BITS) - 1));
}

/*-------------------------------------------------------------------------
 *
 * segment.c
 *	  The shared memory of one run, and the changes of state that anyone may make.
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

RunLayout
LayOutRun(const Request *request)
{
	const Workload *workload = &request->workload;
	size_t workers = request->workers;
	size_t locks = workload->locks;
	RunLayout layout = {.stride = workload->stride ? (size_t) workload->stride : sizeof(CacheLine)};

	if (workload->latency != LATENCY_OFF)
		layout.modes = HasReaders(request) ? ACCESS_MODES : 1;

	/* The locks begin a page, so that no page holds both them and the leader's part. */
	layout.nodes = CACHELINEALIGN(offsetof(Run, slots) + workers * sizeof(StressSlot));
	layout.locks = TYPEALIGN(PageSize(), layout.nodes + workers * sizeof(CacheLine));
	layout.lines = layout.locks + CACHELINEALIGN(locks * layout.stride);
	layout.histograms = layout.lines + locks * workload->cachelines * sizeof(CacheLine);
	layout.end = layout.histograms + workers * layout.modes * CACHELINEALIGN(sizeof(Histogram));
	return layout;
}

/* Create the segment, and fill the part before the locks.  The workers clear the rest. */
dsm_segment *
CreateRun(const Request *request)
{
	const Workload *workload = &request->workload;
	RunLayout layout = LayOutRun(request);
	dsm_segment *segment = dsm_create(layout.end, 0);
	Run *run = dsm_segment_address(segment);

	Assert((uintptr_t) run % PG_CACHE_LINE_SIZE == 0);
	memset(run, 0, layout.locks);

	/* No two runs of a server start in the same nanosecond. */
	run->nonce = NowNs();
	run->request = *request;
	run->layout = layout;
	run->cpus = CountUsableCpus(&workload->cpus, request->workers);
	run->loops_per_us = workload->loops_per_us;
	if (run->loops_per_us == 0 && LongestWork(request) > 0)
		run->loops_per_us = CalibratedLoopsPerUs();
	run->leader_latch = MyLatch;

	pg_atomic_init_u32(&run->gate, 0);
	pg_atomic_init_u32(&run->ready, 0);
	pg_atomic_init_u32(&run->awake, 0);
	pg_atomic_init_u32(&run->done, 0);
	pg_atomic_init_u32(&run->failure, FAILURE_NONE);
	pg_atomic_init_u64(&run->start, 0);
	pg_atomic_init_u32(&run->phase, 0);
	return segment;
}

/* When the run's time is up; never, until it has started. */
int64
RunDeadline(Run *run)
{
	int64 start = (int64) pg_atomic_read_u64(&run->start);

	if (start == 0)
		return PG_INT64_MAX;
	return start + (run->request.duration ? run->request.duration : UNTIMED_LIMIT);
}

/* The remaining functions are safe in a signal handler. */

void
OpenGate(Run *run, uint32 bit)
{
	pg_atomic_fetch_or_u32(&run->gate, bit);
	FutexWake(&run->gate, PG_INT32_MAX);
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
 * Leave the run without a result, and make the workers exit.  The first cause
 * is the one reported.  A later caller repeats the remaining steps unless they
 * are seen to be done, because the first may have been frozen in the middle.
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
	OpenGate(run, GATE_LEAVE);
	SetLatch(run->leader_latch);
}

/* Why the run is void, if it is.  "worker" may be NULL. */
Failure
RunFailure(Run *run, int *worker)
{
	uint32 word = pg_atomic_read_u32(&run->failure);

	if (worker)
		*worker = (int) (word >> FAILURE_BITS) - 1;
	return (Failure) (word & ((1 << FAILURE_BITS) - 1));
}

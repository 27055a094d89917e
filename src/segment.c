/*-------------------------------------------------------------------------
 *
 * segment.c
 *	  The shared memory of one run, and the changes of state that anyone may make.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "storage/proc.h"

#include "busy.h"
#include "cpus.h"
#include "futex.h"
#include "segment.h"

#define FAILURE_BITS 8
#define BYTES_PER_MB (1024.0 * 1024.0)

/* A checksum of the source, from the Makefile. */
const char BuildId[BUILD_ID_BYTES] = "spinstress build " CppAsString2(SOURCE_CHECKSUM);

/* The limits on locks and cachelines multiply to more than a small host has. */
static void
CheckMemory(size_t size, int workers)
{
	double page = (double) sysconf(_SC_PAGESIZE);
	double memory = (double) sysconf(_SC_PHYS_PAGES) * page;
	double page_tables = (double) size / page * sizeof(void *) * workers;
	double needed = (double) size + page_tables;

	if (memory > 0 && needed > memory / 8)
		ereport(ERROR,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("this run needs %.0f MB, more than an eighth of the machine's memory",
					   needed / BYTES_PER_MB),
				errhint("Ask for fewer locks, cachelines or workers."));
}

/* Create and fill the segment, except for the locks' own state. */
dsm_segment *
CreateRun(const Request *request)
{
	const Workload *workload = &request->workload;
	size_t workers = request->workers;
	size_t nodes = CACHELINEALIGN(offsetof(Run, slots) + workers * sizeof(Slot));
	size_t locks = nodes + workers * sizeof(CacheLine);
	size_t histograms = locks + sizeof(Lock) * workload->locks * (1 + workload->cachelines);
	size_t size = histograms;
	dsm_segment *segment;
	Run *run;

	if (workload->latency != LATENCY_OFF)
		size += workers * CACHELINEALIGN(sizeof(Histogram));
	CheckMemory(size, request->workers);

	segment = dsm_create(size, 0);
	run = dsm_segment_address(segment);
	Assert((uintptr_t) run % PG_CACHE_LINE_SIZE == 0);
	memset(run, 0, size);

	/* No two runs of a server start in the same nanosecond. */
	run->nonce = NowNs();
	run->request = *request;
	run->cpus = CountUsableCpus(&workload->cpus, request->workers);
	run->loops_per_us = workload->loops_per_us;
	if (run->loops_per_us == 0 && (workload->hold || workload->think || request->strategy.extra))
		run->loops_per_us = CalibratedLoopsPerUs();
	run->leader_latch = MyLatch;
	run->nodes = nodes;
	run->locks = locks;
	run->histograms = histograms;

	pg_atomic_init_u32(&run->gate, 0);
	pg_atomic_init_u32(&run->ready, 0);
	pg_atomic_init_u32(&run->awake, 0);
	pg_atomic_init_u32(&run->done, 0);
	pg_atomic_init_u32(&run->failure, FAILURE_NONE);
	pg_atomic_init_u64(&run->start, 0);
	pg_atomic_init_u32(&run->phase, 0);
	return segment;
}

uint64
SumCounters(Run *run)
{
	uint64 sum = 0;

	for (int i = 0; i < run->request.workload.locks; i++)
		sum += RunLock(run, i)->counter;
	return sum;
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
	if (!(pg_atomic_read_u32(&run->gate) & GATE_LEAVE))
		run->spins_per_delay = ProcGlobal->spins_per_delay;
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

/* Void the run and send everyone home.  The first cause is the one reported. */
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

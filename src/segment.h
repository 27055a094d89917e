/*-------------------------------------------------------------------------
 *
 * segment.h
 *	  The shared memory of one run, and the changes of state that anyone may make.
 *
 * Control state is atomics alone, so that no process can keep another waiting
 * by dying or freezing at a bad moment, and so that signal handlers can use it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SEGMENT_H
#define SPINSTRESS_SEGMENT_H

#include "storage/dsm.h"

#include "histogram.h"
#include "lock.h"

#define BUILD_ID_BYTES 32

/* Bits of the gate, on which workers sleep before and after their work. */
#define GATE_START 0x1
#define GATE_LEAVE 0x2

/* Why a run is void. */
typedef enum Failure
{
	FAILURE_NONE,
	FAILURE_ABANDONED, /* the leader has an error of its own */
	FAILURE_TERMINATED,
	FAILURE_EXITED,
	FAILURE_STRAY_SIGNAL,
	FAILURE_NO_PROGRESS,
	FAILURE_STARVED,
	FAILURE_TIME_LIMIT,
	FAILURE_NESTED,
	FAILURE_LOCK_LOST
} Failure;

#define NO_WORKER (-1)

/* What one worker measured.  Times are in nanoseconds, from NowNs(). */
typedef struct Tally
{
	pid_t pid;
	int cpu; /* at the end; -1 if unknown */
	int64 start;
	int64 end;
	int64 acquisitions;
	int64 share; /* acquisitions at the stop or the first finish */
	int64 contended;
	int64 spins;
	int64 sleeps;
	int64 samples;
	int64 wait_max;
	int64 wait_start; /* of a wait unfinished at the stop, or 0 */
	int64 cpu_time;
	int64 voluntary_switches;
	int64 involuntary_switches;
	int64 minor_faults;
	int64 major_faults;
	double hold;
	double think;
} Tally;

/* Written by one worker, and never during its timed section. */
typedef struct Slot
{
	volatile bool ready;
	volatile bool done;
	volatile bool answered; /* it has handled a SIGTERM */
	Tally tally;
} Slot;

typedef struct Run
{
	/* These two stay first: a worker from any other build reads them too. */
	uint64 nonce;
	volatile bool foreign_build;

	Request request;
	int cpus; /* that the workers can spread over */
	int loops_per_us;
	Latch *leader_latch; /* in the server's memory, which all map alike */

	/* Offsets of the arrays that follow the slots. */
	size_t nodes;
	size_t locks;
	size_t histograms;

	pg_atomic_uint32 gate;
	pg_atomic_uint32 ready; /* numbers of workers */
	pg_atomic_uint32 awake;
	pg_atomic_uint32 done;
	pg_atomic_uint32 failure; /* the first one, and its worker */
	pg_atomic_uint64 start;
	int spins_per_delay;	/* the server's, just before the workers leave */
	volatile bool deserted; /* the leader has stopped waiting for them */
	int64 stop;				/* written by whoever sets PHASE_STOPPED */

	/* Read in every iteration, so nothing else is written on its line. */
	pg_atomic_uint32 phase pg_attribute_aligned(PG_CACHE_LINE_SIZE);

	Slot slots[FLEXIBLE_ARRAY_MEMBER] pg_attribute_aligned(PG_CACHE_LINE_SIZE);
} Run;

/* What a worker is told at launch.  Its layout must never change. */
typedef struct Invitation
{
	uint64 nonce;
	int32 worker;
	char build[BUILD_ID_BYTES];
} Invitation;

extern const char BuildId[BUILD_ID_BYTES];

static inline Lock *
RunLock(Run *run, int number)
{
	return (Lock *) ((char *) run + run->locks) +
		   (size_t) number * (1 + run->request.workload.cachelines);
}

/* NULL unless waits are timed. */
static inline Histogram *
RunHistogram(Run *run, int worker)
{
	if (run->request.workload.latency == LATENCY_OFF)
		return NULL;
	return (Histogram *) ((char *) run + run->histograms +
						  worker * CACHELINEALIGN(sizeof(Histogram)));
}

static inline bool
RunStopped(Run *run)
{
	return pg_atomic_read_u32(&run->phase) & PHASE_STOPPED;
}

extern dsm_segment *CreateRun(const Request *request);
extern uint64 SumCounters(Run *run);
extern int64 RunDeadline(Run *run);
extern void OpenGate(Run *run, uint32 bit);
extern void ExpireRun(Run *run, int64 now);
extern void FailRun(Run *run, Failure failure, int worker);
extern Failure RunFailure(Run *run, int *worker);

#endif /* SPINSTRESS_SEGMENT_H */

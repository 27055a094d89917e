/*-------------------------------------------------------------------------
 *
 * segment.h
 *	  The shared memory of one run, and the changes of state that anyone may make.
 *
 * The "leader" is the backend that called us, and its "crew" are the background
 * workers of this run.  The "gate" is a word on which workers sleep until the
 * bit that they wait for is set.  The "phase" is the word that the measured
 * loop reads in every iteration.  A run goes through these states:
 *
 *   launching   Workers attach and pin themselves, and worker 1 sets up the locks.
 *       |  worker 1 sets GATE_LOCKS_READY
 *   preparing   Each worker touches the shared pages, and counts itself ready.
 *       |  the last to be ready sets GATE_START
 *   running     The clock runs.  Whoever is first to do all its iterations
 *       |       sets PHASE_FIRST_FINISHED, at which fairness is measured.
 *       |  an alarm sets PHASE_STOPPED at the deadline, or all have finished
 *   reporting   Each worker writes its tally, and counts itself done.
 *       |  the last to be done sets GATE_LEAVE, and wakes the leader
 *   leaving     The leader reads the tallies, and waits for the crew to exit.
 *
 * From any state, any process can call FailRun(), which records the cause and
 * sets both PHASE_STOPPED and GATE_LEAVE.  The run then has no result.
 *
 * Control state is atomics alone, so that no process can keep another waiting
 * by dying or freezing at a bad moment, and so that signal handlers can use it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SEGMENT_H
#define SPINSTRESS_SEGMENT_H

#include "storage/dsm.h"

#include "shared/histogram.h"
#include "shared/lock.h"
#include "shared/request.h"
#include "shared/tally.h"

#define BUILD_ID_BYTES 32

#define GATE_LOCKS_READY 0x1
#define GATE_START 0x2
#define GATE_LEAVE 0x4

/* Why a run has no result. */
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

/* Written by one worker. */
typedef struct StressSlot
{
	/*
	 * This changes as long as the worker gets anywhere, and is the only field
	 * to be written while the clock runs.  A slot is longer than a cache line,
	 * so no two workers' heartbeats share one.
	 */
	volatile uint32 heartbeat;

	volatile bool ready;
	volatile bool done;
	volatile bool answered; /* it has handled a SIGTERM */
	Tally tally;
} StressSlot;

StaticAssertDecl(sizeof(StressSlot) >= PG_CACHE_LINE_SIZE, "heartbeats would share a cache line");

/* Where the arrays that follow the slots begin, in bytes from the start. */
typedef struct RunLayout
{
	size_t nodes;
	size_t locks;
	size_t lines;
	size_t histograms;
	size_t end;
	size_t stride;
	int modes; /* histograms for each worker */
} RunLayout;

typedef struct Run
{
	/* These two stay first: a worker from any other build reads them too. */
	uint64 nonce;
	volatile bool foreign_build;

	Request request;
	RunLayout layout;
	int cpus; /* that the workers can spread over */
	int loops_per_us;
	int lock_resource;	 /* see LockSet */
	Latch *leader_latch; /* in the server's memory, which all map alike */

	pg_atomic_uint32 gate;
	pg_atomic_uint32 ready; /* numbers of workers */
	pg_atomic_uint32 awake;
	pg_atomic_uint32 done;
	pg_atomic_uint32 failure; /* the first one, and its worker */
	pg_atomic_uint64 start;
	int64 stop; /* written by whoever sets PHASE_STOPPED */

	/* Read in every iteration, so nothing else is written on its line. */
	pg_atomic_uint32 phase pg_attribute_aligned(PG_CACHE_LINE_SIZE);

	StressSlot slots[FLEXIBLE_ARRAY_MEMBER] pg_attribute_aligned(PG_CACHE_LINE_SIZE);
} Run;

/*
 * What a worker is told at launch.  It may be running another build than its
 * leader, so fields can be added at the end, but never moved.
 */
typedef struct Invitation
{
	uint64 nonce;
	int32 worker;
	char build[BUILD_ID_BYTES];
	pg_atomic_uint32 *exit_turn; /* see worker/exit.c; in the server's memory */
} Invitation;

extern const char BuildId[BUILD_ID_BYTES];

static inline StressLock *
RunLock(Run *run, int number)
{
	return (StressLock *) ((char *) run + run->layout.locks + number * run->layout.stride);
}

/* The further cache lines that a lock guards. */
static inline CacheLine *
RunLines(Run *run, int number)
{
	return (CacheLine *) ((char *) run + run->layout.lines) +
		   (size_t) number * run->request.workload.cachelines;
}

/* NULL unless waits of this mode are timed. */
static inline Histogram *
RunHistogram(Run *run, int worker, AccessMode mode)
{
	if ((int) mode >= run->layout.modes)
		return NULL;
	return (Histogram *) ((char *) run + run->layout.histograms +
						  (worker * run->layout.modes + mode) * CACHELINEALIGN(sizeof(Histogram)));
}

static inline LockSet
RunLockSet(const Run *run)
{
	return (LockSet){&run->request.strategy.options, run->request.workload.locks,
					 run->lock_resource};
}

static inline bool
RunStopped(Run *run)
{
	return pg_atomic_read_u32(&run->phase) & PHASE_STOPPED;
}

extern RunLayout LayOutRun(const Request *request);
extern dsm_segment *CreateRun(const Request *request);
extern int64 RunDeadline(Run *run);
extern void OpenGate(Run *run, uint32 bit);
extern void ExpireRun(Run *run, int64 now);
extern void FailRun(Run *run, Failure failure, int worker);
extern Failure RunFailure(Run *run, int *worker);

#endif /* SPINSTRESS_SEGMENT_H */

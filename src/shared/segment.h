/*-------------------------------------------------------------------------
 *
 * segment.h
 *	  The shared memory of a pool's runs, and the changes of state that anyone may make.
 *
 * The "leader" is the backend that called us, and its "pool" are the background
 * workers that share this segment.  They make one run after another in it, and
 * those that a run does not need sleep on their latches.  The "gate" is a word on
 * which a run's workers sleep until the bit that they wait for is set.  The "phase"
 * is the word that the measured loop reads in every iteration.  A run goes through
 * these states:
 *
 *   idle        The leader reads the last run's tallies, and writes the next request.
 *       |  the leader clears "done" in the slots of the workers that it needs
 *   launching   Workers pin themselves, and worker 1 sets up the locks.
 *       |  worker 1 sets GATE_LOCKS_READY
 *   preparing   Each worker touches the shared pages, and counts itself ready.
 *       |  the last to be ready sets GATE_START
 *   warming up  Only if the request asks for it.  The workers work, but nothing counts.
 *       |  an alarm clears PHASE_WARMING_UP
 *   running     The clock runs.  Whoever is first to do all its iterations
 *       |       sets PHASE_FIRST_FINISHED, at which fairness is measured.
 *       |  an alarm sets PHASE_STOPPED at the deadline, or all have finished
 *   reporting   Each worker writes its tally, and counts itself done.
 *       |  the last to be done wakes the leader
 *   idle
 *
 * From any state, any process can call FailRun(), which records the cause and
 * sets both PHASE_STOPPED and GATE_LEAVE.  A run that is under way then has no
 * result, and the whole pool exits.  That is also how a pool ends when all is well.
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

/* Why a pool has ended. */
typedef enum Failure
{
	FAILURE_NONE,
	FAILURE_ABANDONED, /* the leader has no more use for it, or an error of its own */
	FAILURE_IDLE,	   /* it waited too long for another run */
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

/* Written by one worker, except that the leader clears its results before a run. */
typedef struct StressSlot
{
	/*
	 * This changes as long as the worker gets anywhere, and is the only field
	 * to be written while the clock runs.  A slot is longer than a cache line,
	 * so no two workers' heartbeats share one.
	 */
	volatile uint32 heartbeat;

	volatile bool done;
	Tally tally;

	/* These last as long as the worker. */
	volatile pid_t pid;
	Latch *volatile latch;	/* NULL until it has started */
	volatile bool ready;	/* it has got as far as the start of a run */
	volatile bool answered; /* it has handled a SIGTERM */
} StressSlot;

StaticAssertDecl(sizeof(StressSlot) >= PG_CACHE_LINE_SIZE, "heartbeats would share a cache line");

/* Where the arrays that follow the slots begin, in bytes from the start. */
typedef struct RunLayout
{
	int workers; /* that it has room for */
	size_t nodes;
	size_t locks;
	size_t lines;
	size_t lines_end;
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

	Latch *leader_latch;	  /* in the server's memory, which all map alike */
	volatile int pool_size;	  /* the slots in use */
	pg_atomic_uint32 failure; /* the first one, and its worker */

	/* The rest starts anew with each run. */
	Request request;
	RunLayout layout;
	int cpus; /* that the workers can spread over */
	int loops_per_us;
	int lock_resource; /* see LockSet */
	uint64 seed;

	pg_atomic_uint32 gate;
	pg_atomic_uint32 ready; /* numbers of workers */
	pg_atomic_uint32 awake;
	pg_atomic_uint32 done;
	pg_atomic_uint64 start;
	int64 warm; /* written by whoever clears PHASE_WARMING_UP */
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

static inline bool
RunIsDone(Run *run)
{
	return pg_atomic_read_u32(&run->done) == (uint32) run->request.workers;
}

extern RunLayout LayOutRun(const Request *request, RunLayout room);
extern dsm_segment *CreateSegment(RunLayout layout);
extern void PostRun(Run *run, const Request *request);
extern void SummonWorkers(Run *run);
extern int64 RunDeadline(Run *run);
extern void OpenGate(Run *run, uint32 bit);
extern void EndWarmUp(Run *run, int64 now);
extern void ExpireRun(Run *run, int64 now);
extern void FailRun(Run *run, Failure failure, int worker);
extern Failure RunFailure(Run *run, int *worker);

#endif /* SPINSTRESS_SEGMENT_H */

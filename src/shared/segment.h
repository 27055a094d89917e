/*-------------------------------------------------------------------------
 *
 * segment.h
 *	  The shared memory of a worker pool, and the states of a run.
 *
 * The leader is the backend that called the SQL function.  It creates this segment and
 * launches the background workers that attach to it, which make up its worker pool.  A
 * pool can make many runs, one after another.  Workers that the current run does not
 * need sleep on their latches.
 *
 * Two words control a run.  Before the start, workers sleep on "gate" until the bit
 * that they are waiting for is set.  After the start, they read "phase" in every
 * iteration of the measured loop, to learn when to stop.  A run goes through these
 * states:
 *
 *   idle        The leader reads the last run's results, and writes the next request.
 *       |  the leader clears "done" in the slots of the workers that it needs
 *   launching   Workers pin themselves to CPUs, and worker 1 initializes the locks.
 *       |  worker 1 sets GATE_LOCKS_READY
 *   preparing   Each worker touches the shared pages, and increments "ready".
 *       |  the last worker to be ready sets GATE_START
 *   warming up  The workers run the loop, but nothing is counted.  This is optional.
 *       |  a worker's SIGALRM handler clears PHASE_WARMING_UP
 *   running     The workers are being timed.  The first to finish its iterations
 *       |       sets PHASE_FIRST_FINISHED, and fairness is measured at that moment.
 *       |  a SIGALRM handler sets PHASE_STOPPED at the deadline, or all finish
 *   reporting   Each worker writes its Tally, and increments "done".
 *       |  the last worker to be done sets the leader's latch
 *   idle
 *
 * In any state, any process can call FailRun(), which records the cause and sets both
 * PHASE_STOPPED and GATE_LEAVE.  A run that is in progress then has no result, and all
 * workers exit.  The leader also calls it to end a pool normally.
 *
 * The control state consists of atomic variables, and no lock protects it.  So a
 * process that dies or is frozen (by SIGSTOP or a debugger) cannot block the others,
 * and signal handlers can safely change the state.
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
	FAILURE_ABANDONED, /* the leader has finished with it, or has raised an error */
	FAILURE_IDLE,	   /* the workers waited too long for another run */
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

/* A worker's slot.  Only that worker writes it, except that the leader resets it before a run. */
typedef struct StressSlot
{
	/*
	 * The worker increments this as it makes progress, so that the leader and the
	 * watchdog can tell a slow worker from a stuck one.  It is the only field that is
	 * written during the timed section.  A slot is larger than a cache line, so no two
	 * workers' heartbeats share one.
	 */
	volatile uint32 heartbeat;

	volatile bool done;
	Tally tally;

	/* These fields are not reset between runs. */
	volatile pid_t pid;
	Latch *volatile latch;	/* NULL until it has started */
	volatile bool ready;	/* it has reached the start of a run */
	volatile bool answered; /* it has handled a SIGTERM */
} StressSlot;

StaticAssertDecl(sizeof(StressSlot) >= PG_CACHE_LINE_SIZE, "heartbeats would share a cache line");

/* Where the arrays that follow the slots begin, in bytes from the start. */
typedef struct RunLayout
{
	int workers; /* the most workers that there is room for */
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
	/* These two fields must stay first, because workers of other builds use them too. */
	uint64 nonce;
	volatile bool foreign_build;

	Latch *leader_latch;	  /* in main shared memory, so the pointer is valid in workers */
	volatile int pool_size;	  /* the slots in use */
	pg_atomic_uint32 failure; /* the first Failure, and the worker concerned */

	/* The remaining fields are reset for each run. */
	Request request;
	RunLayout layout;
	int cpus; /* how many CPUs the workers can use */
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

	/* Workers read this in every iteration, so it has a cache line to itself. */
	pg_atomic_uint32 phase pg_attribute_aligned(PG_CACHE_LINE_SIZE);

	StressSlot slots[FLEXIBLE_ARRAY_MEMBER] pg_attribute_aligned(PG_CACHE_LINE_SIZE);
} Run;

/*
 * The arguments that a worker gets in bgw_extra.  The library may have been replaced
 * since the leader loaded it, so the worker may be of another build.  Therefore fields
 * can be added at the end, but must never be moved.
 */
typedef struct WorkerArguments
{
	uint64 nonce;
	int32 worker;
	char build[BUILD_ID_BYTES];
	pg_atomic_uint32 *exit_lock; /* in main shared memory; see worker/exit.c */
} WorkerArguments;

extern const char BuildId[BUILD_ID_BYTES];

static inline StressLock *
RunLock(Run *run, int number)
{
	return (StressLock *) ((char *) run + run->layout.locks + number * run->layout.stride);
}

/* Return the additional cache lines that a lock protects. */
static inline CacheLine *
RunLines(Run *run, int number)
{
	return (CacheLine *) ((char *) run + run->layout.lines) +
		   (size_t) number * run->request.workload.cachelines;
}

/* Return a worker's histogram, or NULL if waits in this mode are not timed. */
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
extern void WakeWorkersForRun(Run *run);
extern int64 RunDeadline(Run *run);
extern void OpenGate(Run *run, uint32 bit);
extern void EndWarmUp(Run *run, int64 now);
extern void ExpireRun(Run *run, int64 now);
extern void FailRun(Run *run, Failure failure, int worker);
extern Failure RunFailure(Run *run, int *worker);

#endif /* SPINSTRESS_SEGMENT_H */

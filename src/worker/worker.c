/*-------------------------------------------------------------------------
 *
 * worker.c
 *	  The main loop of a background worker.
 *
 * A worker attaches to the leader's segment.  For each run, it then prepares, runs the
 * measured loop, and reports its results.  shared/segment.h describes these states.
 * Workers have no database connection.  They exit with status 0, unless an error
 * occurs while they prepare.
 *
 * A run must not inherit anything from the previous one.  So Prepare() resets
 * everything that a run can change in this process, whether or not the new request
 * mentions it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "utils/ps_status.h"
#include "utils/wait_event.h"

#include "port/cpus.h"
#include "port/futex_calls.h"
#include "port/sleep.h"
#include "shared/busy.h"
#include "worker/exit.h"
#include "worker/signals.h"
#include "worker/usage.h"

/* After the start, workers spin for at most this long until the others are awake too. */
#define WAKE_UP_TIMEOUT (20 * NS_PER_MSEC)

/* Idle workers exit after this long, so that a frozen or idle leader does not keep their slots. */
#define IDLE_LIMIT_MS 2000

/* We prepare memory in pieces of this size, and check between them whether the run has failed. */
#define MEMORY_PIECE (1024 * 1024)

ENTRY_POINT void spinstress_worker_main(Datum handle);

static void
BlockSignalsAtExit(int code, Datum arg)
{
	BlockSignals();
}

/* Attach to the leader's segment.  Returns NULL if it is gone, or if we cannot use it. */
static Run *
AttachToRun(dsm_handle handle, const WorkerArguments *arguments)
{
	dsm_segment *segment = dsm_attach(handle);
	Run *run = segment ? dsm_segment_address(segment) : NULL;

	/*
	 * We may have started so late that the leader has already destroyed its segment,
	 * and the server has reused the handle for another.  The nonce detects that.
	 */
	if (run == NULL || dsm_segment_map_length(segment) < sizeof(uint64) ||
		run->nonce != arguments->nonce)
		return NULL;

	if (strncmp(arguments->build, BuildId, BUILD_ID_BYTES) != 0)
	{
		run->foreign_build = true;
		return NULL;
	}
	return run;
}

/*
 * Sleep until a run needs this worker.  Returns false if the pool has ended instead.
 *
 * Only worker 1, which takes part in every run, sleeps with a timeout.  If the others
 * did, they would wake up during runs in which they have no part, and take CPU time
 * from them.
 */
static bool
AwaitNextRun(Run *run, int worker)
{
	int wanted = WL_LATCH_SET | WL_POSTMASTER_DEATH | (worker == 0 ? WL_TIMEOUT : 0);

	for (;;)
	{
		int events;

		ResetLatch(MyLatch);
		if (RunFailure(run, NULL))
			return false;
		if (!run->slots[worker].done)
			break;

		events = WaitLatch(MyLatch, wanted, IDLE_LIMIT_MS, PG_WAIT_EXTENSION);
		if (events & WL_POSTMASTER_DEATH)
			FailRun(run, FAILURE_TERMINATED, worker);
		if ((events & WL_TIMEOUT) && RunIsDone(run))
			FailRun(run, FAILURE_IDLE, worker);
	}

	/* This pairs with the barrier in WakeWorkersForRun(), so that we see the new request. */
	pg_read_barrier();
	return true;
}

/* Sleep until this bit of the gate is set, or the run has failed. */
static void
AwaitGate(Run *run, int worker, uint32 bit)
{
	struct timespec timeout = NsTimespec(NS_PER_SEC);

	for (;;)
	{
		uint32 gate = pg_atomic_read_u32(&run->gate);

		if (gate & (bit | GATE_LEAVE))
			break;
		if (!PostmasterIsAlive())
			FailRun(run, FAILURE_TERMINATED, worker);
		FutexWait(&run->gate, gate, &timeout);
	}

	/* This pairs with the atomic operation in OpenGate(), so that we see the initialized locks. */
	pg_memory_barrier();
}

static void
ClearPages(void *start, size_t size)
{
	memset(start, 0, size);
	MovePagesHere(start, size);
}

/*
 * Apply a function to a range of the segment.  That may take many seconds, so we keep
 * the heartbeat going, and give up if the run fails.
 */
static void
ForPages(Run *run, int worker, size_t from, size_t to, void (*function)(void *start, size_t size))
{
	for (; from < to && !RunStopped(run); from += MEMORY_PIECE)
	{
		function((char *) run + from, Min(to - from, MEMORY_PIECE));
		run->slots[worker].heartbeat++;
	}
}

/*
 * Initialize the locks.  Worker 1 does this after pinning itself, and before any other
 * worker touches them, so that their memory is on its NUMA node and not on the
 * leader's.
 */
static void
SetUpLocks(Run *run, const LockType *type)
{
	LockSet set = RunLockSet(run);

	ForPages(run, 0, run->layout.locks, run->layout.lines_end, ClearPages);
	for (int i = 0; type->init && i < set.count; i++)
		type->init(RunLock(run, i)->state, &set, i);
	OpenGate(run, GATE_LOCKS_READY);
}

/* Convert a time to loops of busy work, rounding up. */
static uint64
LoopsFor(const Run *run, int ns)
{
	return ((uint64) ns * run->loops_per_us + NS_PER_USEC - 1) / NS_PER_USEC;
}

/* Set up this worker's private state for the measured loop. */
static void
InitLoop(Run *run, int worker, LoopState *loop)
{
	const Request *request = &run->request;
	const Workload *workload = &request->workload;
	bool own = workload->pick == PICK_OWN;
	int first = own ? worker % workload->locks : 0;

	*loop = (LoopState){
		.waiter.phase = &run->phase,
		.waiter.nodes = (CacheLine *) ((char *) run + run->layout.nodes),
		.waiter.index = worker,
		.waiter.prng = run->seed + ((uint64) worker << 48),
		.waiter.options = request->strategy.options,
		.waiter.heartbeat = &run->slots[worker].heartbeat,
		.workload = workload,
		.locks = RunLock(run, first),
		.lock = RunLock(run, first),
		.lines = RunLines(run, first),
		.nlocks = own ? 1 : workload->locks,
		.stride = run->layout.stride,
		.cachelines = workload->cachelines,
		.read_share = ValueFor(&workload->reads, worker),
		.hold_loops = LoopsFor(run, ValueFor(&workload->hold, worker) + request->strategy.extra),
		.think_loops = LoopsFor(run, ValueFor(&workload->think, worker)),
		.nesting_check = request->strategy.nesting_check,
	};

	for (AccessMode mode = 0; mode < ACCESS_MODES; mode++)
	{
		loop->histograms[mode] = RunHistogram(run, worker, mode);
		if (loop->histograms[mode] != NULL)
			memset(loop->histograms[mode], 0, sizeof(Histogram));
	}
	if (workload->fault_every > 0)
		loop->fresh_pages = MapFreshPages();
}

/* Prepare for a run.  This does everything that must not be timed, such as page faults. */
static void
Prepare(Run *run, int worker, LoopState *loop)
{
	const Workload *workload = &run->request.workload;
	const LockType *type = LockTypeOf(&run->request.strategy);
	Tally *tally = &run->slots[worker].tally;

	tally->pid = MyProcPid;
	PinToCpu(CpuFor(&workload->cpus, worker));
	if (worker == 0)
		SetUpLocks(run, type);

	set_ps_display("ready");
	AwaitGate(run, worker, GATE_LOCKS_READY);
	ForPages(run, worker, run->layout.nodes, run->layout.lines_end, TouchPages);

	InitLoop(run, worker, loop);
	tally->hold = TimeBusyWork(LoopsFor(run, ValueFor(&workload->hold, worker)));
	tally->think = TimeBusyWork(loop->think_loops);

	/* Start every run from the same values, whatever earlier waits have adapted them to. */
	set_spins_per_delay(DEFAULT_SPINS_PER_DELAY);
	ForgetSleeps();
	if (type->prepare)
		type->prepare(&loop->waiter);
}

/*
 * Spin until all workers are awake, so that they start together although each takes a
 * while to wake up.  We skip this if they do not have a CPU each, since spinning would
 * then keep the others from running.  There is a time limit, in case a worker is
 * frozen.
 */
static void
SpinUntilAllAwake(Run *run)
{
	uint32 workers = run->request.workers;
	int64 limit = NowNs() + WAKE_UP_TIMEOUT;

	if (run->request.workers > run->cpus)
		return;

	pg_atomic_add_fetch_u32(&run->awake, 1);
	while (pg_atomic_read_u32(&run->awake) < workers && !RunStopped(run) && NowNs() < limit)
		SERVER_SPIN_DELAY();
}

/* Run the timed section.  The first worker to get here sets the run's start time. */
static void
Work(Run *run, LoopState *loop, Tally *tally)
{
	const Request *request = &run->request;
	uint64 unset = 0;
	int64 start;

	SpinUntilAllAwake(run);
	pg_atomic_compare_exchange_u64(&run->start, &unset, NowNs());
	BeginUsage(&loop->waiter);
	StartAlarm(loop);

	start = NowNs();
	RunLoop(loop, &Presets[request->strategy.preset],
			request->iters ? request->iters : PG_INT64_MAX);
	pg_atomic_fetch_or_u32(&run->phase, PHASE_FIRST_FINISHED);
	tally->end = NowNs();

	EndUsage(&loop->waiter, tally);
	StopAlarm();
	tally->start = start;
}

/* Copy the loop's results to our slot, and fail the run if the loop found a fault. */
static void
Report(Run *run, int worker, const LoopState *loop)
{
	Tally *tally = &run->slots[worker].tally;

	memcpy(tally->modes, loop->modes, sizeof(tally->modes));
	tally->share = (int64) loop->share;
	tally->warm_up_writes = loop->warm_up_writes;
	tally->torn_reads = (int64) loop->torn_reads;
	tally->wait_start = loop->waiter.wait_start;
	tally->wait_mode = loop->wait_mode;
	tally->hold_left = TimeBusyWork(loop->hold_loops_left);
	tally->stall_end = loop->stall_end;
	tally->think_left = TimeBusyWork(loop->think_loops_left);

	if (loop->nested)
		FailRun(run, FAILURE_NESTED, worker);
	if (loop->lock_lost)
		FailRun(run, FAILURE_LOCK_LOST, worker);
}

/* Take part in one run, from its preparation to its results. */
static void
TakePart(Run *run, int worker)
{
	StressSlot *slot = &run->slots[worker];
	uint32 workers = run->request.workers;
	LoopState loop;

	Prepare(run, worker, &loop);
	slot->ready = true;
	if (pg_atomic_add_fetch_u32(&run->ready, 1) == workers)
		OpenGate(run, GATE_START);
	AwaitGate(run, worker, GATE_START);

	set_ps_display("running");
	Work(run, &loop, &slot->tally);
	Report(run, worker, &loop);
	UnmapFreshPages(&loop.fresh_pages);

	/*
	 * As soon as the last worker has incremented run->done, the leader may overwrite
	 * the request.  So we must not use it after this point.
	 */
	set_ps_display("idle");
	slot->done = true;
	if (pg_atomic_add_fetch_u32(&run->done, 1) == workers)
		SetLatch(run->leader_latch);
}

/* This is the entry point of a background worker.  Its argument is the segment's handle. */
void
spinstress_worker_main(Datum handle)
{
	WorkerArguments arguments;
	Run *run;
	int worker;

	memcpy(&arguments, MyBgworkerEntry->bgw_extra, sizeof(arguments));
	RegisterExitCallbacks(arguments.exit_lock);
	before_shmem_exit(BlockSignalsAtExit, 0);

	run = AttachToRun(DatumGetUInt32(handle), &arguments);
	if (run == NULL)
		proc_exit(0);
	worker = arguments.worker;
	run->slots[worker].pid = MyProcPid;
	run->slots[worker].latch = MyLatch;

	TakeOverSignals(run, worker);
	OpenUsage();
	while (AwaitNextRun(run, worker))
		TakePart(run, worker);
	proc_exit(0);
}

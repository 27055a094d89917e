/*-------------------------------------------------------------------------
 *
 * worker.c
 *	  The life of a worker: attach, and for each run get ready, work and report.
 *
 * shared/segment.h has the states that it goes through.  Workers have no
 * database connection, and leave with status 0 unless they could not get ready.
 *
 * No run may inherit anything from the one before, so Prepare() sets all that a
 * run can change in a process, whether or not the request mentions it.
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

/* How long those past the gate spin for the others, who may be frozen. */
#define LINE_UP_LIMIT (20 * NS_PER_MSEC)

/* A pool whose leader is frozen, or waits for its client, gives up its slots after this. */
#define IDLE_LIMIT_MS 2000

/* Memory is prepared in pieces of this size, to notice a failure of the run. */
#define MEMORY_PIECE (1024 * 1024)

ENTRY_POINT void spinstress_worker_main(Datum handle);

static void
BlockSignalsAtExit(int code, Datum arg)
{
	BlockSignals();
}

/* The segment that we were invited to, or NULL if it is over or not for us. */
static Run *
AttachToRun(dsm_handle handle, const Invitation *invitation)
{
	dsm_segment *segment = dsm_attach(handle);
	Run *run = segment ? dsm_segment_address(segment) : NULL;

	/* By now the handle may have gone to some other segment. */
	if (run == NULL || dsm_segment_map_length(segment) < sizeof(uint64) ||
		run->nonce != invitation->nonce)
		return NULL;

	if (strncmp(invitation->build, BuildId, BUILD_ID_BYTES) != 0)
	{
		run->foreign_build = true;
		return NULL;
	}
	return run;
}

/*
 * Sleep until a run needs us, and return true, or until the pool has ended.  Only
 * worker 1, which is in every run, has a timeout, so that no other ever takes a CPU
 * from a run that it has no part in.
 */
static bool
AwaitSummons(Run *run, int worker)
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

	/* Pairs with the barrier in SummonWorkers(). */
	pg_read_barrier();
	return true;
}

/* Sleep until this bit of the gate is set, or the run has failed. */
static void
AwaitGate(Run *run, int worker, uint32 bit)
{
	struct timespec timeout = NsTimespec(NS_PER_SEC);
	uint32 gate;

	while (!((gate = pg_atomic_read_u32(&run->gate)) & (bit | GATE_LEAVE)))
	{
		if (!PostmasterIsAlive())
			FailRun(run, FAILURE_TERMINATED, worker);
		FutexWait(&run->gate, gate, &timeout);
	}

	/* Pairs with the barrier in OpenGate(). */
	pg_memory_barrier();
}

static void
ClearPages(void *start, size_t size)
{
	memset(start, 0, size);
	MovePagesHere(start, size);
}

/* Apply a function to a range of the segment, which may take many seconds. */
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
 * Worker 1 does this once it is pinned, and before anyone else touches the
 * locks, so that they are on its NUMA node and not on the leader's.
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

static uint64
LoopsFor(const Run *run, int ns)
{
	return ((uint64) ns * run->loops_per_us + NS_PER_USEC - 1) / NS_PER_USEC;
}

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
		if ((loop->histograms[mode] = RunHistogram(run, worker, mode)) != NULL)
			memset(loop->histograms[mode], 0, sizeof(Histogram));
	if (workload->fault_every > 0)
		loop->fresh_pages = MapFreshPages();
}

/* Do all that would otherwise be timed, such as taking page faults. */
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

	/* Every run starts from the same values, whatever the server or this process has learnt. */
	set_spins_per_delay(DEFAULT_SPINS_PER_DELAY);
	ForgetSleeps();
	if (type->prepare)
		type->prepare(&loop->waiter);
}

/* Waking takes a while.  If there is a CPU for each, spin until all are up. */
static void
LineUp(Run *run)
{
	uint32 workers = run->request.workers;
	int64 limit = NowNs() + LINE_UP_LIMIT;

	if (run->request.workers > run->cpus)
		return;

	pg_atomic_add_fetch_u32(&run->awake, 1);
	while (pg_atomic_read_u32(&run->awake) < workers && !RunStopped(run) && NowNs() < limit)
		SERVER_SPIN_DELAY();
}

/* The timed section. */
static void
Work(Run *run, LoopState *loop, Tally *tally)
{
	const Request *request = &run->request;
	uint64 unset = 0;
	int64 start;

	LineUp(run);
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

	/* Once all are counted as done, the leader may overwrite the request. */
	set_ps_display("idle");
	slot->done = true;
	if (pg_atomic_add_fetch_u32(&run->done, 1) == workers)
		SetLatch(run->leader_latch);
}

void
spinstress_worker_main(Datum handle)
{
	Invitation invitation;
	Run *run;
	int worker;

	memcpy(&invitation, MyBgworkerEntry->bgw_extra, sizeof(invitation));
	ArrangeQuietExit(invitation.exit_turn);
	before_shmem_exit(BlockSignalsAtExit, 0);

	run = AttachToRun(DatumGetUInt32(handle), &invitation);
	if (run == NULL)
		proc_exit(0);
	worker = invitation.worker;
	run->slots[worker].pid = MyProcPid;
	run->slots[worker].latch = MyLatch;

	TakeOverSignals(run, worker);
	OpenUsage();
	while (AwaitSummons(run, worker))
		TakePart(run, worker);
	proc_exit(0);
}

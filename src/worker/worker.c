/*-------------------------------------------------------------------------
 *
 * worker.c
 *	  The life of a worker: attach, get ready, wait at the gate, work, report.
 *
 * shared/segment.h has the states that it goes through.  Workers have no
 * database connection, and leave with status 0 unless they could not get ready.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/resource.h>

#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "utils/ps_status.h"

#include "port/cpus.h"
#include "port/futex_calls.h"
#include "shared/busy.h"
#include "worker/exit.h"
#include "worker/signals.h"

/* How long those past the gate spin for the others, who may be frozen. */
#define LINE_UP_LIMIT (20 * NS_PER_MSEC)

/* Memory is prepared in pieces of this size, to notice a failure of the run. */
#define MEMORY_PIECE (1024 * 1024)

ENTRY_POINT void spinstress_worker_main(Datum handle);

static void
BlockSignalsAtExit(int code, Datum arg)
{
	BlockSignals();
}

/* The run that we were invited to, or NULL if it is over or not for us. */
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

/* Count ourselves in, and sleep until the last to do so opens the gate. */
static void
MeetAtGate(Run *run, int worker, pg_atomic_uint32 *arrivals, uint32 bit)
{
	if (pg_atomic_add_fetch_u32(arrivals, 1) == (uint32) run->request.workers)
	{
		if (bit == GATE_LEAVE)
			SetLatch(run->leader_latch);
		OpenGate(run, bit);
	}
	AwaitGate(run, worker, bit);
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

	ForPages(run, 0, run->layout.locks, run->layout.histograms, ClearPages);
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
InitHammer(Run *run, int worker, Hammer *hammer)
{
	const Request *request = &run->request;
	const Workload *workload = &request->workload;
	bool own = workload->pick == PICK_OWN;
	int first = own ? worker % workload->locks : 0;

	*hammer = (Hammer){
		.waiter.phase = &run->phase,
		.waiter.nodes = (CacheLine *) ((char *) run + run->layout.nodes),
		.waiter.index = worker,
		.waiter.prng = run->nonce + ((uint64) worker << 48),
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
		if ((hammer->histograms[mode] = RunHistogram(run, worker, mode)) != NULL)
			memset(hammer->histograms[mode], 0, sizeof(Histogram));
	if (workload->fault_every > 0)
		hammer->fresh_pages = MapFreshPages();
}

/* Do all that would otherwise be timed, such as taking page faults. */
static void
Prepare(Run *run, int worker, Hammer *hammer)
{
	const Workload *workload = &run->request.workload;
	const LockType *type = LockTypeOf(&run->request.strategy);
	Tally *tally = &run->slots[worker].tally;

	tally->pid = MyProcPid;
	if (workload->cpus.count > 0)
		PinToCpu(workload->cpus.cpus[worker % workload->cpus.count]);
	if (worker == 0)
		SetUpLocks(run, type);

	set_ps_display("ready");
	AwaitGate(run, worker, GATE_LOCKS_READY);
	ForPages(run, worker, run->layout.nodes, run->layout.histograms, TouchPages);

	InitHammer(run, worker, hammer);
	tally->hold = TimeBusyWork(LoopsFor(run, ValueFor(&workload->hold, worker)));
	tally->think = TimeBusyWork(hammer->think_loops);

	/* Every run starts from the same value, whatever the server has learnt. */
	set_spins_per_delay(DEFAULT_SPINS_PER_DELAY);
	if (type->prepare)
		type->prepare(&hammer->waiter);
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

static int64
CpuTime(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_SEC +
		   (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_USEC;
}

/* The timed section.  "queue" is from OpenQueueTime(). */
static void
Work(Run *run, Hammer *hammer, Tally *tally, int queue)
{
	const Request *request = &run->request;
	uint64 unset = 0;
	struct rusage before;
	struct rusage after;
	int64 queued;
	int64 start;

	LineUp(run);
	pg_atomic_compare_exchange_u64(&run->start, &unset, NowNs());
	StartAlarm(hammer);
	tally->first_cpu = CurrentCpu();
	queued = ReadQueueTime(queue);
	getrusage(RUSAGE_SELF, &before);

	start = NowNs();
	RunHammer(hammer, &Presets[request->strategy.preset],
			  request->iters ? request->iters : PG_INT64_MAX);
	pg_atomic_fetch_or_u32(&run->phase, PHASE_FIRST_FINISHED);
	tally->end = NowNs();

	getrusage(RUSAGE_SELF, &after);
	tally->queue_time = ReadQueueTime(queue) - queued;
	StopAlarm();

	tally->start = start;
	tally->cpu = CurrentCpu();
	tally->cpu_time = CpuTime(&after) - CpuTime(&before);
	tally->voluntary_switches = after.ru_nvcsw - before.ru_nvcsw;
	tally->involuntary_switches = after.ru_nivcsw - before.ru_nivcsw;
	tally->minor_faults = after.ru_minflt - before.ru_minflt;
	tally->major_faults = after.ru_majflt - before.ru_majflt;
}

static void
Report(Run *run, int worker, const Hammer *hammer)
{
	Tally *tally = &run->slots[worker].tally;

	memcpy(tally->modes, hammer->modes, sizeof(tally->modes));
	tally->share = (int64) hammer->share;
	tally->spins = (int64) hammer->waiter.spins;
	tally->sleeps = (int64) hammer->waiter.sleeps;
	tally->torn_reads = (int64) hammer->torn_reads;
	tally->wait_start = hammer->waiter.wait_start;
	tally->wait_mode = hammer->wait_mode;
	tally->hold_left = TimeBusyWork(hammer->hold_loops_left) + (double) hammer->stall_left;
	tally->think_left = TimeBusyWork(hammer->think_loops_left);

	if (hammer->nested)
		FailRun(run, FAILURE_NESTED, worker);
	if (hammer->lock_lost)
		FailRun(run, FAILURE_LOCK_LOST, worker);
}

void
spinstress_worker_main(Datum handle)
{
	Invitation invitation;
	Hammer hammer;
	Run *run;
	StressSlot *slot;
	int worker;
	int queue;

	memcpy(&invitation, MyBgworkerEntry->bgw_extra, sizeof(invitation));
	ArrangeQuietExit(invitation.exit_turn);
	before_shmem_exit(BlockSignalsAtExit, 0);

	run = AttachToRun(DatumGetUInt32(handle), &invitation);
	if (run == NULL)
		proc_exit(0);
	worker = invitation.worker;
	slot = &run->slots[worker];

	TakeOverSignals(run, worker);
	Prepare(run, worker, &hammer);
	queue = OpenQueueTime();
	slot->ready = true;
	MeetAtGate(run, worker, &run->ready, GATE_START);

	set_ps_display("running");
	Work(run, &hammer, &slot->tally, queue);
	Report(run, worker, &hammer);

	/* Exiting takes CPU time, so wait until no other worker is being timed. */
	set_ps_display("done");
	slot->done = true;
	MeetAtGate(run, worker, &run->done, GATE_LEAVE);
	proc_exit(0);
}

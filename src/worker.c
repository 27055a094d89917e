/*-------------------------------------------------------------------------
 *
 * worker.c
 *	  The life of a worker: attach, get ready, wait at the gate, work, report.
 *
 * Workers have no database connection, and always leave with status 0.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/resource.h>
#include <unistd.h>

#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/pmsignal.h"
#include "storage/proc.h"
#include "utils/ps_status.h"

#include "alarm.h"
#include "busy.h"
#include "cpus.h"
#include "futex.h"
#include "strategy.h"

/* How long those past the gate spin for the others, who may be frozen. */
#define LINE_UP_LIMIT (20 * NS_PER_MSEC)

#define STRAGGLER_GAP_US 2000L
#define STRAGGLER_GROUP 64

ENTRY_POINT void spinstress_worker_main(Datum handle);

/*
 * An exiting process blends its spins_per_delay into the server's.  Ours says
 * nothing about the server's locks, so give back the server's own value.
 */
static void
RestoreSpinsPerDelay(int code, Datum arg)
{
	set_spins_per_delay(ProcGlobal->spins_per_delay);
}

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

/* Take the page faults now, and not while timed. */
static void
TouchPages(Run *run, const void *start, size_t size)
{
	size_t page = sysconf(_SC_PAGESIZE);

	for (size_t offset = 0; offset < size && !RunStopped(run); offset += page)
		(void) ((const volatile char *) start)[offset];
	(void) ((const volatile char *) start)[size - 1];
}

static uint64
LoopsFor(const Run *run, int ns)
{
	return ((uint64) ns * run->loops_per_us + NS_PER_USEC - 1) / NS_PER_USEC;
}

static void
Prepare(Run *run, int worker, Hammer *hammer)
{
	const Request *request = &run->request;
	const Workload *workload = &request->workload;
	Tally *tally = &run->slots[worker].tally;

	if (workload->cpus.count > 0)
		PinToCpu(workload->cpus.cpus[worker % workload->cpus.count]);

	*hammer = (Hammer){
		.waiter.phase = &run->phase,
		.waiter.nodes = (CacheLine *) ((char *) run + run->nodes),
		.waiter.index = worker,
		.waiter.prng = run->nonce + ((uint64) worker << 48),
		.waiter.strategy = request->strategy,
		.workload = workload,
		.locks = RunLock(run, 0),
		.lock = RunLock(run, 0),
		.nlocks = workload->locks,
		.cachelines = workload->cachelines,
		.hold_loops = LoopsFor(run, workload->hold + request->strategy.extra),
		.think_loops = LoopsFor(run, workload->think),
		.histogram = RunHistogram(run, worker),
	};

	TouchPages(run, hammer->waiter.nodes, run->histograms - run->nodes);
	if (hammer->histogram)
		TouchPages(run, hammer->histogram, sizeof(Histogram));

	tally->pid = MyProcPid;
	tally->hold = TimeBusyWork(LoopsFor(run, workload->hold));
	tally->think = TimeBusyWork(hammer->think_loops);

	/* Every run starts from the same value, whatever the server has learnt. */
	set_spins_per_delay(DEFAULT_SPINS_PER_DELAY);
}

/* Count ourselves in, and sleep until the last to do so opens the gate. */
static void
MeetAtGate(Run *run, int worker, pg_atomic_uint32 *arrivals, uint32 bit)
{
	struct timespec timeout = NsTimespec(NS_PER_SEC);
	uint32 gate;

	if (pg_atomic_add_fetch_u32(arrivals, 1) == (uint32) run->request.workers)
	{
		if (bit == GATE_LEAVE)
			SetLatch(run->leader_latch);
		OpenGate(run, bit);
	}

	while (!((gate = pg_atomic_read_u32(&run->gate)) & (bit | GATE_LEAVE)))
	{
		if (!PostmasterIsAlive())
			FailRun(run, FAILURE_TERMINATED, worker);
		FutexWait(&run->gate, gate, &timeout);
	}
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
		SPIN_DELAY();
}

static int64
CpuTime(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_SEC +
		   (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_USEC;
}

/* The timed section. */
static void
Work(Run *run, Hammer *hammer, Tally *tally)
{
	const Request *request = &run->request;
	uint64 unset = 0;
	struct rusage before;
	struct rusage after;
	int64 start;

	LineUp(run);
	pg_atomic_compare_exchange_u64(&run->start, &unset, NowNs());
	StartAlarm(hammer);
	getrusage(RUSAGE_SELF, &before);

	start = NowNs();
	RunHammer(hammer, LockTypeOf(&request->strategy),
			  request->iters ? request->iters : PG_INT64_MAX);
	pg_atomic_fetch_or_u32(&run->phase, PHASE_FIRST_FINISHED);
	tally->end = NowNs();

	getrusage(RUSAGE_SELF, &after);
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

	tally->acquisitions = (int64) hammer->acquisitions;
	tally->share = (int64) hammer->share;
	tally->contended = (int64) hammer->contended;
	tally->spins = (int64) hammer->waiter.spins;
	tally->sleeps = (int64) hammer->waiter.sleeps;
	tally->samples = (int64) hammer->samples;
	tally->wait_max = hammer->wait_max;
	tally->wait_start = hammer->wait_start;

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
	Slot *slot;
	int worker;

	on_shmem_exit(RestoreSpinsPerDelay, 0);
	before_shmem_exit(BlockSignalsAtExit, 0);

	memcpy(&invitation, MyBgworkerEntry->bgw_extra, sizeof(invitation));
	run = AttachToRun(DatumGetUInt32(handle), &invitation);
	if (run == NULL)
		proc_exit(0);
	worker = invitation.worker;
	slot = &run->slots[worker];

	TakeOverSignals(run, worker);
	Prepare(run, worker, &hammer);

	set_ps_display("ready");
	slot->ready = true;
	MeetAtGate(run, worker, &run->ready, GATE_START);

	set_ps_display("running");
	Work(run, &hammer, &slot->tally);
	Report(run, worker, &hammer);

	/* Exiting takes CPU time, which others may still be measuring. */
	set_ps_display("done");
	slot->done = true;
	MeetAtGate(run, worker, &run->done, GATE_LEAVE);

	/* Stragglers leave one by one; DismissCrew() tells why. */
	if (run->deserted)
		pg_usleep(worker % STRAGGLER_GROUP * STRAGGLER_GAP_US);
	proc_exit(0);
}

/*-------------------------------------------------------------------------
 *
 * probe.c
 *	  Lets the tests reach code that no SQL call can.  Never installed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

/* Our headers must get along with the server's most crowded ones. */
#include "funcapi.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/builtins.h"

#include "experiment/schedule.h"
#include "facts/machine.h"
#include "leader/memory.h"
#include "leader/warnings.h"
#include "options/parser.h"
#include "options/spelling.h"
#include "port/sysfile.h"
#include "sql/arguments.h"
#include "shared/rows.h"
#include "worker/measured_loop.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(probe_machine);
PG_FUNCTION_INFO_V1(probe_warnings);
PG_FUNCTION_INFO_V1(probe_few_waits);
PG_FUNCTION_INFO_V1(probe_optimises);
PG_FUNCTION_INFO_V1(probe_memory);
PG_FUNCTION_INFO_V1(probe_cpus);
PG_FUNCTION_INFO_V1(probe_bucket);
PG_FUNCTION_INFO_V1(probe_loop);
PG_FUNCTION_INFO_V1(probe_count);

/* The facts of the machine whose /proc and /sys lie under a directory. */
Datum
probe_machine(PG_FUNCTION_ARGS)
{
	StressRow row = {0};
	ListCell *cell;

	BeginRows(fcinfo);
	foreach (cell, ListMachineFacts(text_to_cstring(PG_GETARG_TEXT_PP(0))))
	{
		PutText(&row, ((Fact *) lfirst(cell))->name);
		PutText(&row, ((Fact *) lfirst(cell))->value);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

/*
 * probe_warnings(before, after, cpus, version): the warnings of a faultless
 * run with a worker on each of these CPUs, given such directories.
 */
Datum
probe_warnings(PG_FUNCTION_ARGS)
{
	const char *root = TextArg(fcinfo, 1, "after");
	Bitmapset *used = ParseNumberList(TextArg(fcinfo, 2, "cpus"));
	StressResult *result = palloc0(sizeof(StressResult) + bms_num_members(used) * sizeof(Tally));
	CpuList *pinning = &result->request.workload.cpus;
	KernelCounters counters;

	for (int cpu = -1; (cpu = bms_next_member(used, cpu)) >= 0;)
		pinning->cpus[pinning->count++] = (int16) cpu;
	result->request.workers = result->cpus = pinning->count;
	result->elapsed = NS_PER_SEC;
	result->overlap = 1;
	result->server_version = PG_VERSION_NUM + PG_GETARG_INT32(3);
	ReadKernelCounters(TextArg(fcinfo, 0, "before"), &counters);
	result->interference = InterferenceSince(root, &counters, used);
	result->shared_core = FindSharedCore(root, ParseNumberList("0-63"), pinning, pinning->count);
	return TextsDatum(ListWarnings(result));
}

/*
 * probe_few_waits(spins, cpu_ms): the warnings of a run in which two workers
 * each held the lock for 1 us, 20,000 times, and only 10 acquisitions waited.
 */
Datum
probe_few_waits(PG_FUNCTION_ARGS)
{
	StressResult *result = palloc0(sizeof(StressResult) + 2 * sizeof(Tally));

	result->request.workers = result->cpus = 2;
	(void) ParseRequest("futex", "hold=1us", &result->request);
	result->elapsed = 40 * NS_PER_MSEC;
	result->tallies[0] = result->tallies[1] =
		(Tally){.hold = 1000, .modes[MODE_WRITE].acquisitions = 20000};
	result->total = (Tally){
		.spins = PG_GETARG_INT32(0), .cpu_time = PG_GETARG_INT32(1) * NS_PER_MSEC, .hold = 2000};
	result->total.modes[MODE_WRITE] = (ModeTally){.acquisitions = 40000, .contended = 10};
	return TextsDatum(ListWarnings(result));
}

Datum
probe_optimises(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(FlagsOptimise(TextArg(fcinfo, 0, "cflags")));
}

/* probe_memory(root, workers, workload) raises an error if the run would be refused. */
Datum
probe_memory(PG_FUNCTION_ARGS)
{
	Request request = {.workers = PG_GETARG_INT32(1)};

	(void) ParseRequest("atomic", TextArg(fcinfo, 2, "workload"), &request);
	CheckMemory(TextArg(fcinfo, 0, "root"), LayOutRun(&request, (RunLayout){0}));
	PG_RETURN_VOID();
}

/* probe_cpus(root, allowed, CpuOrder) is the list that a word of "cpus" stands for. */
Datum
probe_cpus(PG_FUNCTION_ARGS)
{
	List *cpus = OrderCpus(TextArg(fcinfo, 0, "root"),
						   ParseNumberList(TextArg(fcinfo, 1, "allowed")), PG_GETARG_INT32(2));
	CpuList list = {0};
	ListCell *cell;

	foreach (cell, cpus)
		list.cpus[list.count++] = (int16) lfirst_int(cell);
	PG_RETURN_TEXT_P(cstring_to_text(CpuListText(&list)));
}

/* The bounds of the bucket that a wait falls into. */
Datum
probe_bucket(PG_FUNCTION_ARGS)
{
	int bucket = BucketOf(PG_GETARG_INT64(0));
	StressRow row = {0};

	PutCount(&row, BucketStart(bucket), true);
	PutCount(&row, BucketStart(bucket + 1), true);
	return SingleRow(fcinfo, &row);
}

static uint64 ProbeLoop(LoopState *loop, uint64 iters);

static bool nest_once;
static int64 stalled_samples;

/* A lock that is always free, and that looks at the loop from the inside. */
static bool
ProbeTry(Waiter *me, void *state)
{
	LoopState *loop = (LoopState *) me;

	stalled_samples += loop->sampling && loop->stalling;
	return true;
}

static void
ProbeRelease(Waiter *me, void *state)
{
	if (nest_once)
	{
		nest_once = false;
		ProbeLoop((LoopState *) me, 1);
	}
}

DEFINE_LOOP(ProbeLoop, ProbeTry, ProbeTry, ProbeRelease, ProbeTry, ProbeTry, ProbeRelease,
			INCREMENT_PLAIN);

/*
 * probe_loop(iters, nest, nesting_check, extra_loops, stall_every, Latency), with a
 * lock that hides its waits
 */
Datum
probe_loop(PG_FUNCTION_ARGS)
{
	static CacheLine lock;
	uint32 heartbeat = 0;
	pg_atomic_uint32 phase;
	Workload workload = {
		.locks = 1, .stall_every = PG_GETARG_INT32(4), .latency = PG_GETARG_INT32(5)};
	LoopState loop = {
		.waiter.phase = &phase,
		.waiter.heartbeat = &heartbeat,
		.nesting_check = PG_GETARG_BOOL(2),
		.workload = &workload,
		.locks = (StressLock *) &lock,
		.nlocks = 1,
		.stride = sizeof(lock),
		.hold_loops = PG_GETARG_INT32(3),
	};
	StressRow row = {0};

	if (workload.latency != LATENCY_OFF)
		loop.histograms[MODE_WRITE] = palloc0(sizeof(Histogram));
	pg_atomic_init_u32(&phase, 0);
	nest_once = PG_GETARG_BOOL(1);
	stalled_samples = 0;

	RunLoop(&loop, &(Preset){.lock = &(LockType){.hides_waits = true}, .loop = ProbeLoop},
			PG_GETARG_INT32(0));

	PutDatum(&row, BoolGetDatum(loop.nested), true);
	PutInt(&row, loop.kind);
	PutCount(&row, loop.modes[MODE_WRITE].samples, true);
	PutCount(&row, stalled_samples, true);
	return SingleRow(fcinfo, &row);
}

/* probe_count(strategy) is the number of delays that its "count" comes to. */
Datum
probe_count(PG_FUNCTION_ARGS)
{
	Request request = {0};
	const Option *option;

	(void) ParseRequest(TextArg(fcinfo, 0, "strategy"), "", &request);
	option = OptionNamed(LockTypeOf(&request.strategy)->options, "count");
	PG_RETURN_INT32(((DelayCount *) ((char *) &request.strategy.options + option->offset))->number);
}

/*-------------------------------------------------------------------------
 *
 * probe.c
 *	  Lets the tests reach code that no SQL call can.  Never installed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "hammer.h"
#include "machine.h"
#include "result.h"
#include "rows.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(probe_machine);
PG_FUNCTION_INFO_V1(probe_interference);
PG_FUNCTION_INFO_V1(probe_bucket);
PG_FUNCTION_INFO_V1(probe_hammer);

/* The facts of the machine whose /proc and /sys lie under a directory. */
Datum
probe_machine(PG_FUNCTION_ARGS)
{
	Row row = {0};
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

/* The warnings of a faultless run, given such directories before and after. */
Datum
probe_interference(PG_FUNCTION_ARGS)
{
	Result *result = palloc0(sizeof(Result) + sizeof(Tally));
	Row row = {0};

	result->request.workers = result->cpus = 1;
	result->elapsed = NS_PER_SEC;
	result->interference = InterferenceSince(text_to_cstring(PG_GETARG_TEXT_PP(1)),
											 ReadInterference(text_to_cstring(PG_GETARG_TEXT_PP(0))));
	PutTexts(&row, ListWarnings(result));
	return row.values[0];
}

/* The bounds of the bucket that a wait falls into. */
Datum
probe_bucket(PG_FUNCTION_ARGS)
{
	int bucket = BucketOf(PG_GETARG_INT64(0));
	Row row = {0};

	PutCount(&row, BucketStart(bucket), true);
	PutCount(&row, BucketStart(bucket + 1), true);
	return SingleRow(fcinfo, &row);
}

static uint64 ProbeHammer(Hammer *hammer, uint64 iters);

static bool nest_once;
static int64 stalled_samples;

/* A lock that is always free, and that looks at the loop from the inside. */
static bool
ProbeTry(Waiter *me, void *state)
{
	Hammer *hammer = (Hammer *) me;

	stalled_samples += hammer->sampling && hammer->stalling;
	return true;
}

static void
ProbeRelease(Waiter *me, void *state)
{
	if (nest_once)
	{
		nest_once = false;
		ProbeHammer((Hammer *) me, 1);
	}
}

DEFINE_HAMMER(ProbeHammer, ProbeTry, ProbeTry, ProbeRelease);

/* probe_hammer(iters, nest, nesting_check, extra_loops, stall_every, latency) */
Datum
probe_hammer(PG_FUNCTION_ARGS)
{
	static Lock lock;
	pg_atomic_uint32 phase;
	Workload workload = {.locks = 1, .stall_every = PG_GETARG_INT32(4)};
	Hammer hammer = {
		.waiter.phase = &phase,
		.waiter.strategy.nesting_check = PG_GETARG_BOOL(2),
		.workload = &workload,
		.locks = &lock,
		.nlocks = 1,
		.hold_loops = PG_GETARG_INT32(3),
	};
	Row row = {0};

	if (PG_GETARG_BOOL(5))
	{
		workload.latency = LATENCY_ON;
		hammer.histogram = palloc0(sizeof(Histogram));
	}
	pg_atomic_init_u32(&phase, 0);
	nest_once = PG_GETARG_BOOL(1);
	stalled_samples = 0;

	RunHammer(&hammer, &(LockType){.hammer = ProbeHammer}, PG_GETARG_INT32(0));

	PutDatum(&row, BoolGetDatum(hammer.nested), true);
	PutInt(&row, hammer.kind);
	PutCount(&row, (int64) hammer.samples, true);
	PutCount(&row, stalled_samples, true);
	return SingleRow(fcinfo, &row);
}

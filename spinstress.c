/*-------------------------------------------------------------------------
 *
 * spinstress.c
 *	  The SQL entry points: arguments in, rows out.
 *
 * Those that take trials are in src/sql/reports.c, and those for the command in
 * src/sql/command.c.
 *
 * After a package upgrade this library serves the SQL definitions of earlier versions
 * too.  So an entry point whose arguments or rows change gets a new name, and the old one
 * goes to src/sql/retired.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "experiment/defaults.h"
#include "experiment/schedule.h"
#include "facts/machine.h"
#include "facts/profile.h"
#include "leader/leader.h"
#include "options/grid.h"
#include "shared/delay.h"
#include "shared/delay_times.h"
#include "sql/arguments.h"
#include "sql/option_rows.h"
#include "sql/result_rows.h"
#include "sql/sweep.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(spinstress_run);
PG_FUNCTION_INFO_V1(spinstress_last_workers);
PG_FUNCTION_INFO_V1(spinstress_last_histogram);
PG_FUNCTION_INFO_V1(spinstress_last_modes);
PG_FUNCTION_INFO_V1(spinstress_strategies);
PG_FUNCTION_INFO_V1(spinstress_options);
PG_FUNCTION_INFO_V1(spinstress_grid);
PG_FUNCTION_INFO_V1(spinstress_plan);
PG_FUNCTION_INFO_V1(spinstress_trials);
PG_FUNCTION_INFO_V1(spinstress_settle);
PG_FUNCTION_INFO_V1(spinstress_run_suite);
PG_FUNCTION_INFO_V1(spinstress_last_trials);
PG_FUNCTION_INFO_V1(spinstress_standard_workloads);
PG_FUNCTION_INFO_V1(spinstress_machine);
PG_FUNCTION_INFO_V1(spinstress_delays);
PG_FUNCTION_INFO_V1(spinstress_profile);

/* spinstress_run(workers, iters, strategy, workload, duration) makes one run. */
Datum
spinstress_run(PG_FUNCTION_ARGS)
{
	Request request = {0};
	StressRow row = {0};
	Spelling spelling;

	request.workers = CountArg(fcinfo, 0, "workers", MAX_WORKERS);
	if (!PG_ARGISNULL(1))
		request.iters = CheckCount(PG_GETARG_INT64(1), MAX_ITERS, "iters");
	spelling =
		ParseRequest(TextArg(fcinfo, 2, "strategy"), TextArg(fcinfo, 3, "workload"), &request);
	request.duration = OptionalDurationArg(fcinfo, 4, "duration");

	if (request.iters == 0 && request.duration == 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a run needs iters, duration or both"),
				errhint("Try spinstress_run(%d, duration => '1s').", request.workers));

	PutResult(&row, LeadRun(&request, spelling, LibraryOf(fcinfo)));
	return SingleRow(fcinfo, &row);
}

Datum
spinstress_last_workers(PG_FUNCTION_ARGS)
{
	BeginRows(fcinfo);
	if (LastResult())
		EmitWorkers(fcinfo, LastResult());
	return (Datum) 0;
}

Datum
spinstress_last_histogram(PG_FUNCTION_ARGS)
{
	BeginRows(fcinfo);
	if (LastResult())
		EmitHistogram(fcinfo, &LastResult()->histogram);
	return (Datum) 0;
}

Datum
spinstress_last_modes(PG_FUNCTION_ARGS)
{
	BeginRows(fcinfo);
	if (LastResult())
		EmitModes(fcinfo, LastResult());
	return (Datum) 0;
}

Datum
spinstress_strategies(PG_FUNCTION_ARGS)
{
	StressRow row = {0};

	BeginRows(fcinfo);
	for (const Preset *preset = Presets; preset->name; preset++)
	{
		const char *reason = PresetUnavailable(preset);

		PutText(&row, preset->name);
		PutDatum(&row, BoolGetDatum(reason == NULL), true);
		PutText(&row, reason);
		PutText(&row, preset->description);
		PutText(&row, PresetExpansion(preset));
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

Datum
spinstress_options(PG_FUNCTION_ARGS)
{
	BeginRows(fcinfo);
	EmitAllOptions(fcinfo);
	return (Datum) 0;
}

Datum
spinstress_grid(PG_FUNCTION_ARGS)
{
	return TextsDatum(ExpandGrid(TextArg(fcinfo, 0, "strategy")));
}

/* Make a design of the arguments (workers, strategies, workload, duration, rounds, seed). */
static Design
FixedDesign(FunctionCallInfo fcinfo)
{
	Design design = NewDesign(GOAL_ROUNDS, WorkerCountsArg(fcinfo, 0), SeedArg(fcinfo, 5));

	design.rounds = CountArg(fcinfo, 4, "rounds", MAX_ROUNDS);
	AddBatch(&design, StrategiesArg(fcinfo, 1), TextArg(fcinfo, 2, "workload"),
			 DurationArg(fcinfo, 3, "duration"));
	CompleteDesign(&design);
	return design;
}

Datum
spinstress_plan(PG_FUNCTION_ARGS)
{
	Design design = FixedDesign(fcinfo);
	Schedule *schedule = BeginSchedule(&design, 0);
	MemoryContext row_context =
		AllocSetContextCreate(CurrentMemoryContext, "spinstress plan", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context;
	StressRow row = {0};
	StressStep step;

	BeginRows(fcinfo);
	caller_context = MemoryContextSwitchTo(row_context);
	for (int number = 1; NextStep(schedule, 0, &step); number++)
	{
		PutInt(&row, number);
		PutInt(&row, design.seed);
		PutStep(&row, &step);
		EmitRow(fcinfo, &row);
		MemoryContextReset(row_context);
	}
	MemoryContextSwitchTo(caller_context);
	return (Datum) 0;
}

Datum
spinstress_trials(PG_FUNCTION_ARGS)
{
	Design design = FixedDesign(fcinfo);

	RunSweep(fcinfo, &design);
	return (Datum) 0;
}

/*
 * spinstress_settle(workers, strategies, workload, time_limit, duration, seed, margin, alpha)
 * makes rounds until every verdict is decided.
 */
Datum
spinstress_settle(PG_FUNCTION_ARGS)
{
	Design design = NewDesign(GOAL_SETTLE, WorkerCountsArg(fcinfo, 0), SeedArg(fcinfo, 5));

	design.time_limit = DurationArg(fcinfo, 3, "time_limit");
	design.margin = MarginArg(fcinfo, 6);
	design.alpha = AlphaArg(fcinfo, 7);
	AddBatch(&design, StrategiesArg(fcinfo, 1), TextArg(fcinfo, 2, "workload"),
			 OptionalDurationArg(fcinfo, 4, "duration"));
	CompleteDesign(&design);
	RunSweep(fcinfo, &design);
	return (Datum) 0;
}

static List *
ListStandardWorkloads(void)
{
	List *texts = NIL;

	for (const StandardWorkload *workload = StandardWorkloads; workload->name; workload++)
		texts = lappend(texts, pstrdup(workload->text));
	return texts;
}

/* _spinstress_suite(tune, workers, strategies, workloads, time_limit, seed) settles or tunes. */
Datum
spinstress_run_suite(PG_FUNCTION_ARGS)
{
	bool tune = FlagArg(fcinfo, 0);
	Design design =
		NewDesign(tune ? GOAL_TUNE : GOAL_SETTLE, WorkerCountsArg(fcinfo, 1), SeedArg(fcinfo, 5));
	List *strategies = StrategiesArg(fcinfo, 2);
	List *workloads = PG_ARGISNULL(3) ? ListStandardWorkloads() : TextsArg(fcinfo, 3, "workloads");

	design.time_limit = DurationArg(fcinfo, 4, "time_limit");
	design.few_counts = tune;
	design.may_overrun = !tune;
	foreach_ptr (const char, workload, workloads)
		AddBatch(&design, strategies, workload, 0);
	CompleteDesign(&design);
	RunSweep(fcinfo, &design);
	return (Datum) 0;
}

Datum
spinstress_last_trials(PG_FUNCTION_ARGS)
{
	BeginRows(fcinfo);
	EmitLastTrials(fcinfo);
	return (Datum) 0;
}

Datum
spinstress_standard_workloads(PG_FUNCTION_ARGS)
{
	return TextsDatum(ListStandardWorkloads());
}

Datum
spinstress_machine(PG_FUNCTION_ARGS)
{
	StressRow row = {0};

	BeginRows(fcinfo);
	foreach_ptr (const Fact, fact, ListAllFacts())
	{
		PutText(&row, fact->name);
		PutText(&row, fact->value);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

static void
EmitDelay(FunctionCallInfo fcinfo, const char *name, double ns)
{
	StressRow row = {0};

	PutText(&row, name);
	PutFloat(&row, ns);
	EmitRow(fcinfo, &row);
}

Datum
spinstress_delays(PG_FUNCTION_ARGS)
{
	BeginRows(fcinfo);
	for (Delay delay = 0; DelayNames[delay]; delay++)
		if (!DelayUnavailable(delay))
			EmitDelay(fcinfo, DelayNames[delay], TimeDelay(delay));
	EmitDelay(fcinfo, "sched_yield", TimeYield());
	EmitDelay(fcinfo, "sleep_1ms", TimeSleep());
	EmitDelay(fcinfo, "clock", TimeClock());
	return (Datum) 0;
}

Datum
spinstress_profile(PG_FUNCTION_ARGS)
{
	Profile profile = SampleWaits(DurationArg(fcinfo, 0, "duration"));
	StressRow row = {0};

	if (!SERVER_REPORTS_SPIN_DELAY)
		ereport(NOTICE,
				errmsg("sleeps on a spinlock are invisible before PostgreSQL 16, and count as CPU here"),
				errhint("To see spinlocks, run \"spinstress trace\" on the server's host."));

	BeginRows(fcinfo);
	foreach_ptr (const WaitCount, count, profile.counts)
	{
		PutText(&row, count->wait_event_info ? pgstat_get_wait_event_type(count->wait_event_info) :
											   "CPU");
		PutText(&row,
				count->wait_event_info ? pgstat_get_wait_event(count->wait_event_info) : "CPU");
		PutCount(&row, count->samples, true);
		PutFloat(&row, (double) count->samples / (double) profile.samples);
		PutFloat(&row, (double) count->samples / (double) profile.sweeps);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

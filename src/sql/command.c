/*-------------------------------------------------------------------------
 *
 * command.c
 *	  The internal SQL functions through which the command follows a schedule.
 *
 * The command makes the runs itself, so that it can save each at once, and
 * spread them over several servers.  It begins a design, adds its batches, and
 * then asks for one step after another.  The state lasts for the connection, and
 * the pool from one statement to the next.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/memutils.h"

#include "experiment/schedule.h"
#include "leader/claim.h"
#include "leader/leader.h"
#include "leader/current_pool.h"
#include "leader/warnings.h"
#include "sql/arguments.h"
#include "sql/result_rows.h"
#include "sql/sweep.h"

PG_FUNCTION_INFO_V1(spinstress_claim);
PG_FUNCTION_INFO_V1(spinstress_begin_design);
PG_FUNCTION_INFO_V1(spinstress_add_batch);
PG_FUNCTION_INFO_V1(spinstress_add_sliced_batch);
PG_FUNCTION_INFO_V1(spinstress_build_warnings);
PG_FUNCTION_INFO_V1(spinstress_next_step);
PG_FUNCTION_INFO_V1(spinstress_round);
PG_FUNCTION_INFO_V1(spinstress_time_for_case);
PG_FUNCTION_INFO_V1(spinstress_plan_case);
PG_FUNCTION_INFO_V1(spinstress_make_step);
PG_FUNCTION_INFO_V1(spinstress_mode_histogram);

static MemoryContext CommandContext = NULL;
static Design *MyDesign = NULL;
static Schedule *MySchedule = NULL;

static void
RequireState(bool holds)
{
	if (!holds)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("internal spinstress functions were called out of order"),
				errhint("Use spinstress_trials() or spinstress_settle()."));
}

static double
FigureArg(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NAN : PG_GETARG_FLOAT8(n);
}

Datum
spinstress_claim(PG_FUNCTION_ARGS)
{
	RequireRightToRun(fcinfo);
	ClaimServerForConnection();
	PG_RETURN_VOID();
}

/*
 * _spinstress_begin_design(tune, workers, few_counts, rounds, time_limit, may_overrun,
 * seed) returns the seed.  If rounds is given, the time limit is ignored.
 */
Datum
spinstress_begin_design(PG_FUNCTION_ARGS)
{
	Goal goal = PG_ARGISNULL(3) ? GOAL_SETTLE : GOAL_ROUNDS;
	MemoryContext caller_context;
	Design design;

	RequireRightToRun(fcinfo);
	MyDesign = NULL;
	MySchedule = NULL;
	if (CommandContext == NULL)
		CommandContext =
			AllocSetContextCreate(TopMemoryContext, "spinstress command", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(CommandContext);

	caller_context = MemoryContextSwitchTo(CommandContext);
	if (FlagArg(fcinfo, 0))
		goal = GOAL_TUNE;
	design = NewDesign(goal, WorkerCountsArg(fcinfo, 1), SeedArg(fcinfo, 6));
	design.few_counts = FlagArg(fcinfo, 2);
	if (goal == GOAL_ROUNDS)
		design.rounds = CountArg(fcinfo, 3, "rounds", MAX_ROUNDS);
	else
		design.time_limit = DurationArg(fcinfo, 4, "the time limit");
	design.may_overrun = FlagArg(fcinfo, 5);
	MyDesign = memcpy(palloc(sizeof(Design)), &design, sizeof(Design));
	MemoryContextSwitchTo(caller_context);

	PG_RETURN_INT32(design.seed);
}

/*
 * _spinstress_add_batch(strategies, workload, duration) returns the canonical
 * spellings of the strategies and the workload.
 */
Datum
spinstress_add_batch(PG_FUNCTION_ARGS)
{
	MemoryContext caller_context;
	StressRow row = {0};
	List *strategies;
	const Batch *batch;

	RequireState(MyDesign && !MySchedule);

	caller_context = MemoryContextSwitchTo(CommandContext);

	/* Screening needs the same candidates in every batch. */
	if (MyDesign->goal == GOAL_TUNE && MyDesign->batches != NIL)
		strategies = ((Batch *) linitial(MyDesign->batches))->strategies;
	else
		strategies = StrategiesArg(fcinfo, 0);
	AddBatch(MyDesign, strategies, TextArg(fcinfo, 1, "workload"),
			 OptionalDurationArg(fcinfo, 2, "duration"));
	MemoryContextSwitchTo(caller_context);

	batch = llast(MyDesign->batches);
	PutTexts(&row, batch->strategies);
	PutText(&row, batch->workload);
	return SingleRow(fcinfo, &row);
}

/*
 * _spinstress_add_sliced_batch(strategies, workload, duration, preparation) adds a batch under
 * pgbench.  In a search it has to come first.
 */
Datum
spinstress_add_sliced_batch(PG_FUNCTION_ARGS)
{
	MemoryContext caller_context;

	RequireState(MyDesign && !MySchedule &&
				 (MyDesign->goal != GOAL_TUNE || MyDesign->batches == NIL));
	caller_context = MemoryContextSwitchTo(CommandContext);
	AddSlicedBatch(MyDesign, TextsArg(fcinfo, 0, "strategies"), TextArg(fcinfo, 1, "workload"),
				   OptionalDurationArg(fcinfo, 2, "duration"),
				   DurationArg(fcinfo, 3, "preparation"));
	MemoryContextSwitchTo(caller_context);
	PG_RETURN_VOID();
}

/* _spinstress_build_warnings() returns the warnings that every run on this server has. */
Datum
spinstress_build_warnings(PG_FUNCTION_ARGS)
{
	return TextsDatum(ListBuildWarnings());
}

/*
 * _spinstress_next_step(cost, acquisitions, fairness, wait_max, lost_updates)
 * takes the outcome of the step before, and returns a row unless the experiment
 * is over.
 */
Datum
spinstress_next_step(PG_FUNCTION_ARGS)
{
	StressRow row = {0};
	StressStep step;
	double share;
	char *progress;

	RequireState(MyDesign && MyDesign->batches != NIL);
	if (MySchedule == NULL)
	{
		MemoryContext caller_context = MemoryContextSwitchTo(CommandContext);

		CompleteDesign(MyDesign);
		MySchedule = BeginSchedule(MyDesign, NowNs());
		MemoryContextSwitchTo(caller_context);
	}

	RecordOutcome(MySchedule,
				  (Outcome){FigureArg(fcinfo, 0), FigureArg(fcinfo, 1), FigureArg(fcinfo, 2),
							FigureArg(fcinfo, 3), FlagArg(fcinfo, 4)});
	progress = DescribeProgress(MySchedule, NowNs(), &share);

	BeginRows(fcinfo);
	if (NextStep(MySchedule, NowNs(), &step))
	{
		PutInt(&row, step.full_round);
		PutInt(&row, step.batch);
		PutStep(&row, &step);
		PutDatum(&row, BoolGetDatum(step.screening), true);
		PutText(&row, progress);
		PutFloat(&row, share);
		PutDatum(&row, BoolGetDatum(step.reuse_workers), true);
		PutDatum(&row, BoolGetDatum(step.warm_up), true);
		EmitRow(fcinfo, &row);
	}
	else
		EndPool();
	return (Datum) 0;
}

/* _spinstress_round() returns the candidate and the strategy of each step in the current round. */
Datum
spinstress_round(PG_FUNCTION_ARGS)
{
	StressRow row = {0};

	RequireState(MySchedule != NULL);
	BeginRows(fcinfo);
	foreach_ptr (const StressStep, step, ListRound(MySchedule))
	{
		PutInt(&row, step->candidate);
		PutText(&row, step->strategy);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

/* _spinstress_time_for_case() returns the time that the current case has left; see TimeForCase().
 */
Datum
spinstress_time_for_case(PG_FUNCTION_ARGS)
{
	StressRow row = {0};
	bool is_firm;

	RequireState(MySchedule && ListRound(MySchedule) != NIL);
	PutFloat(&row, TimeForCase(MySchedule, NowNs(), &is_firm) / NS_PER_SEC);
	PutDatum(&row, BoolGetDatum(is_firm), true);
	return SingleRow(fcinfo, &row);
}

/* _spinstress_plan_case(duration, overhead) returns the duration; see PlanCase(). */
Datum
spinstress_plan_case(PG_FUNCTION_ARGS)
{
	RequireState(MySchedule && ListRound(MySchedule) != NIL);
	PlanCase(MySchedule, DurationArg(fcinfo, 0, "duration"), DurationArg(fcinfo, 1, "overhead"),
			 NowNs());
	PG_RETURN_DATUM(PG_GETARG_DATUM(0));
}

/* _spinstress_make_step(workers, strategy, workload, duration, same_crew, warm_up) makes a run. */
Datum
spinstress_make_step(PG_FUNCTION_ARGS)
{
	StressStep step = {
		.workers = CountArg(fcinfo, 0, "workers", MAX_WORKERS),
		.strategy = TextArg(fcinfo, 1, "strategy"),
		.workload = TextArg(fcinfo, 2, "workload"),
		.duration = DurationArg(fcinfo, 3, "duration"),
		.reuse_workers = FlagArg(fcinfo, 4),
		.warm_up = FlagArg(fcinfo, 5),
	};
	StressRow row = {0};

	RequireRightToRun(fcinfo);
	ClaimServer();
	PutResult(&row, MakeStep(&step, LibraryOf(fcinfo)));
	KeepPool();
	ReleaseServer();
	return SingleRow(fcinfo, &row);
}

/* _spinstress_mode_histogram(reading) is spinstress_last_histogram() for one mode. */
Datum
spinstress_mode_histogram(PG_FUNCTION_ARGS)
{
	BeginRows(fcinfo);
	if (LastResult())
		EmitHistogram(fcinfo,
					  &LastResult()->histograms[FlagArg(fcinfo, 0) ? MODE_READ : MODE_WRITE]);
	return (Datum) 0;
}

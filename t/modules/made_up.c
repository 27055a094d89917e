/*-------------------------------------------------------------------------
 *
 * made_up.c
 *	  Follows the real schedule on a made-up machine, with made-up costs and a made-up clock.
 *
 * It is part of the library of probe.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "experiment/budget.h"
#include "experiment/defaults.h"
#include "experiment/schedule.h"
#include "shared/prng.h"
#include "shared/request.h"
#include "sql/arguments.h"
#include "shared/rows.h"

PG_FUNCTION_INFO_V1(probe_schedule);

static double
Uniform(Prng *prng)
{
	return (RandomBelow(prng, PG_INT32_MAX) + 0.5) / PG_INT32_MAX;
}

/*
 * A factor near 1, from Cauchy's distribution, whose tails are so heavy that it has no mean.
 * A real load needs one to have a throughput, so it gets the exponential, which is one-sided.
 */
static double
Noise(Prng *prng, double scale, bool sliced)
{
	if (sliced)
		return 1 - scale * log(Uniform(prng));
	return exp(fmax(fmin(scale * tan(M_PI * (Uniform(prng) - 0.5)), 5), -5));
}

/*
 * A strategy is "name cost fairness", and then perhaps its cost and its noise with 4
 * workers.  One whose name starts with "broken" loses updates.
 */
static Outcome
MakeUpOutcome(const StressStep *step, bool sliced, double drift, double noise, Prng *prng)
{
	char *rest;
	double cost = strtod(strchr(step->strategy, ' '), &rest);
	double fairness = strtod(rest, &rest);

	if (step->workers == 4 && *rest)
	{
		cost = strtod(rest, &rest);
		noise = strtod(rest, NULL);
	}
	cost *= drift * Noise(prng, noise, sliced);
	return (Outcome){cost, sliced ? (double) step->duration / cost : 1e9, fairness, NAN,
					 strncmp(step->strategy, "broken", 6) == 0};
}

static Design
DesignArg(FunctionCallInfo fcinfo)
{
	Design design = NewDesign(PG_GETARG_BOOL(0) ? GOAL_TUNE : GOAL_SETTLE,
							  WorkerCountsArg(fcinfo, 1), PG_GETARG_INT32(4));
	Batch batch = {TextsArg(fcinfo, 2, "strategies"), .cpus = PG_GETARG_INT32(7)};

	FollowQuota(&batch, TextArg(fcinfo, 12, "root"));
	for (int i = 0; i < PG_GETARG_INT32(8); i++)
	{
		batch.workload = psprintf("load %d", i + 1);
		design.batches =
			lappend(design.batches, memcpy(palloc(sizeof(Batch)), &batch, sizeof(Batch)));
	}

	if (PG_GETARG_BOOL(13))
	{
		((Batch *) linitial(design.batches))->workload = "pgbench";
		((Batch *) linitial(design.batches))->sliced = true;
		((Batch *) linitial(design.batches))->duration = 100 * NS_PER_MSEC;
		((Batch *) linitial(design.batches))->preparation = 30 * NS_PER_MSEC;
	}

	design.time_limit = DurationArg(fcinfo, 3, "time_limit");
	design.margin = PG_GETARG_FLOAT8(6);
	design.may_overrun = PG_GETARG_BOOL(10);
	if (design.default_counts)
		design.counts = DefaultWorkerCounts(batch.cpus, 2 * MAX_WORKERS, PG_GETARG_BOOL(9));
	return design;
}

/*
 * t/lib/MadeUp.pm names the arguments.  The machine's speed drifts all the while.  The
 * time between runs, and that of a launch, is "slowness" times what the schedule guesses.
 */
Datum
probe_schedule(PG_FUNCTION_ARGS)
{
	Design design = DesignArg(fcinfo);
	Schedule *schedule = BeginSchedule(&design, 0);
	Prng prng = ~(uint64) design.seed << 20;
	StressRow row = {0};
	StressStep step;
	double drift = 1;
	int64 now = 0;
	int pools = 0;
	int pool_size = 0;

	BeginRows(fcinfo);
	while (NextStep(schedule, now, &step))
	{
		const Batch *batch = list_nth(design.batches, step.batch - 1);
		Outcome outcome = MakeUpOutcome(&step, batch->sliced, drift, PG_GETARG_FLOAT8(5), &prng);
		RunLength length = ChooseLength(batch, step.workers, 0);
		int64 overhead = length.total - length.warm_up - length.duration;

		RecordOutcome(schedule, outcome);
		drift *= 0.996 + 0.01 * Uniform(&prng);

		pools += !step.reuse_workers;
		pool_size = step.reuse_workers ? pool_size : 0;
		overhead += step.workers > pool_size ? LaunchTime(step.workers - pool_size) : 0;
		pool_size = Max(pool_size, step.workers);
		now += step.duration + length.warm_up + (int64) (PG_GETARG_FLOAT8(11) * (double) overhead);
		if (step.screening)
			continue;

		PutText(&row, step.strategy);
		PutText(&row, step.workload);
		PutInt(&row, step.workers);
		PutInt(&row, step.round);
		PutInt(&row, step.candidate);
		PutFloat(&row, outcome.ns_per_op);
		PutFloat(&row, outcome.fairness);
		PutFloat(&row, (double) step.duration / NS_PER_MSEC);
		PutDuration(&row, step.duration);
		PutDuration(&row, now);
		PutInt(&row, pools);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

/*-------------------------------------------------------------------------
 *
 * spinstress.c
 *	  The SQL entry points: arguments in, rows out.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "postmaster/bgworker.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "arguments.h"
#include "delays.h"
#include "leader.h"
#include "machine.h"
#include "plan.h"
#include "profile.h"
#include "rows.h"
#include "strategy.h"
#include "workload.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(spinstress_run);
PG_FUNCTION_INFO_V1(spinstress_last_workers);
PG_FUNCTION_INFO_V1(spinstress_last_histogram);
PG_FUNCTION_INFO_V1(spinstress_strategies);
PG_FUNCTION_INFO_V1(spinstress_options);
PG_FUNCTION_INFO_V1(spinstress_plan);
PG_FUNCTION_INFO_V1(spinstress_machine);
PG_FUNCTION_INFO_V1(spinstress_delays);
PG_FUNCTION_INFO_V1(spinstress_profile);

/* Workers look for the library where the calling function was found. */
static const char *
LibraryOf(FunctionCallInfo fcinfo)
{
	char *library;
	char *symbol;

	fmgr_symbol(fcinfo->flinfo->fn_oid, &library, &symbol);
	return library && strlen(library) < BGW_MAXLEN ? library : "spinstress";
}

static double
Milliseconds(int64 ns)
{
	return (double) ns / NS_PER_MSEC;
}

/* Put spins and sleeps, and return whether contention can be seen at all. */
static bool
PutWaitCounts(Row *row, const Result *result, const Tally *tally)
{
	const LockType *type = LockTypeOf(&result->request.strategy);
	bool visible = !(type->hides_waits && type->hides_waits());

	PutCount(row, tally->spins, visible && type->counts_spins);
	PutCount(row, tally->sleeps, visible && type->counts_sleeps);
	return visible;
}

static void
PutCpuUse(Row *row, const Tally *tally)
{
	PutFloat(row, Milliseconds(tally->cpu_time));
	PutCount(row, tally->voluntary_switches, true);
	PutCount(row, tally->involuntary_switches, true);
}

static void
PutPercentile(Row *row, const Result *result, int per_mille)
{
	double wait = HistogramPercentile(&result->histogram, per_mille);

	/* The middle of the last bucket may lie beyond the longest wait. */
	PutFloat(row, wait > (double) result->total.wait_max ? (double) result->total.wait_max : wait);
}

static void
PutLongestWait(Row *row, const Result *result, const Tally *tally)
{
	bool timed = result->request.workload.latency != LATENCY_OFF;

	/* With no wait timed and none contended, there is nothing to go by. */
	PutFloat(row, timed && (tally->samples > 0 || tally->wait_max > 0) ? (double) tally->wait_max : NAN);
}

static void
PutResult(Row *row, const Result *result)
{
	const Tally *total = &result->total;
	bool visible;

	PutText(row, StrategyText(&result->request.strategy));
	PutInt(row, result->request.workers);
	PutFloat(row, Milliseconds(result->elapsed));
	visible = PutWaitCounts(row, result, total);
	PutCount(row, total->acquisitions, true);
	PutCount(row, total->contended, visible);
	PutFloat(row, total->acquisitions > 0 ? (double) result->elapsed / (double) total->acquisitions : NAN);
	PutCpuUse(row, total);
	PutFloat(row, result->fairness);
	PutFloat(row, result->overlap);
	PutCount(row, result->lost_updates, true);
	PutPercentile(row, result, 500);
	PutPercentile(row, result, 990);
	PutPercentile(row, result, 999);
	PutLongestWait(row, result, total);
	PutText(row, WorkloadText(&result->request.workload));
	PutDatum(row, TimestampTzGetDatum(result->started_at), true);
	PutTexts(row, ListWarnings(result));
}

/* spinstress_run(workers, iters, strategy, workload, duration) */
Datum
spinstress_run(PG_FUNCTION_ARGS)
{
	Request request = {0};
	const Result *result;
	Row row = {0};

	request.workers = CountArg(fcinfo, 0, "workers", MAX_WORKERS);
	if (!PG_ARGISNULL(1))
		request.iters = CheckCount(PG_GETARG_INT64(1), MAX_ITERS, "iters");
	request.strategy = ParseStrategy(TextArg(fcinfo, 2, "strategy"));
	ParseWorkload(TextArg(fcinfo, 3, "workload"), &request.workload);
	if (!PG_ARGISNULL(4))
		request.duration = DurationArg(fcinfo, 4);

	if (request.iters == 0 && request.duration == 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a run needs iters, duration or both"),
				errhint("Try spinstress_run(%d, duration => '1s').", request.workers));

	result = LeadRun(&request, LibraryOf(fcinfo));
	if (result->lost_updates != 0)
		ereport(WARNING,
				errcode(ERRCODE_WARNING),
				errmsg("strategy \"%s\" lost updates", StrategyText(&request.strategy)),
				errhint("It let two workers in at once, which only \"nolock\" is meant to do."));

	PutResult(&row, result);
	return SingleRow(fcinfo, &row);
}

Datum
spinstress_last_workers(PG_FUNCTION_ARGS)
{
	const Result *result = LastResult();
	Row row = {0};

	BeginRows(fcinfo);
	for (int i = 0; result && i < result->request.workers; i++)
	{
		const Tally *tally = &result->tallies[i];
		bool visible;

		PutInt(&row, i + 1);
		PutInt(&row, tally->pid);
		PutDatum(&row, Int32GetDatum(tally->cpu), tally->cpu >= 0);
		PutFloat(&row, Milliseconds(tally->start - result->start));
		PutFloat(&row, Milliseconds(tally->end - tally->start));
		visible = PutWaitCounts(&row, result, tally);
		PutCount(&row, tally->acquisitions, true);
		PutCount(&row, tally->contended, visible);
		PutCpuUse(&row, tally);
		PutCount(&row, tally->minor_faults, true);
		PutCount(&row, tally->major_faults, true);
		PutFloat(&row, tally->hold);
		PutFloat(&row, tally->think);
		PutCount(&row, tally->samples, result->request.workload.latency != LATENCY_OFF);
		PutLongestWait(&row, result, tally);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

Datum
spinstress_last_histogram(PG_FUNCTION_ARGS)
{
	const Result *result = LastResult();
	Row row = {0};

	BeginRows(fcinfo);
	for (int i = 0; result && i < HISTOGRAM_BUCKETS; i++)
	{
		if (result->histogram.counts[i] == 0)
			continue;
		PutFloat(&row, (double) BucketStart(i));
		PutFloat(&row, (double) BucketStart(i + 1));
		PutCount(&row, (int64) result->histogram.counts[i], true);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

Datum
spinstress_strategies(PG_FUNCTION_ARGS)
{
	Row row = {0};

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
	Strategy strategy = {0};
	Workload workload;
	Row row = {0};

	SetInitialOptions(~(bits32) OPTIONS_WORKLOAD, &strategy);
	ParseWorkload("", &workload);

	BeginRows(fcinfo);
	for (const Option *option = Options; option->name; option++)
	{
		bool of_workload = option->group == OPTIONS_WORKLOAD;
		List *takers = NIL;

		for (const Preset *preset = Presets; preset->name; preset++)
			if (of_workload || (PresetOptionGroups(preset) & option->group))
				takers = lappend(takers, pstrdup(preset->name));

		PutText(&row, option->name);
		PutText(&row, of_workload ? "workload" : "strategy");
		PutText(&row, OptionValueText(option, of_workload ? (void *) &workload : &strategy));
		PutText(&row, OptionRangeText(option));
		PutText(&row, option->description);
		PutTexts(&row, takers);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

/* spinstress_plan(workers, strategies, workload, duration, rounds, seed) */
Datum
spinstress_plan(PG_FUNCTION_ARGS)
{
	List *strategies = StrategiesArg(fcinfo, 1);
	int rounds = CountArg(fcinfo, 4, "rounds", MAX_ROUNDS);
	Prng prng = NowNs();
	int seed = PG_ARGISNULL(5) ? (int) RandomBelow(&prng, PG_INT32_MAX) : PG_GETARG_INT32(5);
	Workload workload;
	Datum workload_text;
	List *counts;
	int per_round;
	Step *steps;
	Row row = {0};

	ParseWorkload(TextArg(fcinfo, 2, "workload"), &workload);
	workload_text = CStringGetTextDatum(WorkloadText(&workload));
	(void) DurationArg(fcinfo, 3);
	counts = WorkerCountsArg(fcinfo, 0, &workload);
	per_round = list_length(counts) * list_length(strategies);
	CheckCount((int64) rounds * per_round, MAX_PLANNED_RUNS, "the number of runs");

	BeginRows(fcinfo);
	steps = palloc(per_round * sizeof(Step));
	prng = (uint32) seed;
	for (int round = 0; round < rounds; round++)
	{
		ShuffleRound(&prng, counts, list_length(strategies), steps);
		for (int i = 0; i < per_round; i++)
		{
			PutInt(&row, round * per_round + i + 1);
			PutInt(&row, seed);
			PutInt(&row, round + 1);
			PutInt(&row, steps[i].workers);
			PutInt(&row, steps[i].candidate + 1);
			PutText(&row, list_nth(strategies, steps[i].candidate));
			PutDatum(&row, workload_text, true);
			PutDatum(&row, PG_GETARG_DATUM(3), true);
			EmitRow(fcinfo, &row);
		}
	}
	return (Datum) 0;
}

Datum
spinstress_machine(PG_FUNCTION_ARGS)
{
	Row row = {0};
	ListCell *cell;

	BeginRows(fcinfo);
	foreach (cell, ListAllFacts())
	{
		const Fact *fact = lfirst(cell);

		PutText(&row, fact->name);
		PutText(&row, fact->value);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

static void
EmitDelay(FunctionCallInfo fcinfo, const char *name, double ns)
{
	Row row = {0};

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
	Profile profile = SampleWaits(DurationArg(fcinfo, 0));
	Row row = {0};
	ListCell *cell;

	BeginRows(fcinfo);
	foreach (cell, profile.counts)
	{
		const WaitCount *count = lfirst(cell);

		PutText(&row, pgstat_get_wait_event_type(count->wait_event_info));
		PutText(&row, pgstat_get_wait_event(count->wait_event_info));
		PutCount(&row, count->samples, true);
		PutFloat(&row, (double) count->samples / (double) profile.samples);
		PutFloat(&row, (double) count->samples / (double) profile.sweeps);
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

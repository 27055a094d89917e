/*-------------------------------------------------------------------------
 *
 * result.c
 *	  Turns the workers' tallies into the figures of a run.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "leader/result.h"
#include "port/cpus.h"

/* If more than this share of a run's time is unfinished work, we report no cost. */
#define MAX_UNFINISHED_SHARE 0.1
#define MAX_UNFINISHED_SHARE_ALONE 0.5

static void
AddTally(Tally *total, const Tally *tally)
{
	for (AccessMode mode = 0; mode < ACCESS_MODES; mode++)
		AddModeTally(&total->modes[mode], &tally->modes[mode]);
	total->share += tally->share;
	total->spins += tally->spins;
	total->sleeps += tally->sleeps;
	total->torn_reads += tally->torn_reads;
	total->warm_up_writes += tally->warm_up_writes;
	total->think_left += tally->think_left;
	total->cpu_time += tally->cpu_time;
	total->voluntary_switches += tally->voluntary_switches;
	total->involuntary_switches += tally->involuntary_switches;
	total->hold += tally->hold;
	total->think += tally->think;
}

/* Compute the run's start, length and overlap, without the warm-up or time after the stop. */
static void
CollectTimes(StressResult *result, int64 warm, int64 stop)
{
	int64 last_start = 0;
	int64 last_end = 0;

	result->start = result->first_end = PG_INT64_MAX;
	for (int i = 0; i < result->request.workers; i++)
	{
		Tally *tally = &result->tallies[i];

		tally->start = Min(Max(tally->start, warm), stop);
		tally->end = Min(tally->end, stop);

		result->start = Min(result->start, tally->start);
		last_start = Max(last_start, tally->start);
		result->first_end = Min(result->first_end, tally->end);
		last_end = Max(last_end, tally->end);
	}

	result->elapsed = last_end - result->start;
	result->started_at = GetCurrentTimestamp() - (NowNs() - result->start) / NS_PER_USEC;
	if (result->first_end > last_start)
		result->overlap = (double) (result->first_end - last_start) / (double) result->elapsed;
}

/*
 * Complete a worker's longest wait.  A wait that was still in progress at the stop
 * counts too.  A worker that never got a CPU is taken to have waited for the whole
 * run.
 */
static void
CollectLongestWait(StressResult *result, int worker, int64 stop)
{
	Tally *tally = &result->tallies[worker];
	AccessMode mode = tally->wait_mode;
	int64 unfinished = tally->wait_start != 0 ? stop - tally->wait_start : 0;

	if (tally->start == stop)
	{
		int reads = ValueFor(&result->request.workload.reads, worker);

		unfinished = result->elapsed;
		mode = reads > WHOLE_SHARE / 2 ? MODE_READ : MODE_WRITE;
	}
	tally->modes[mode].wait_max = Max(tally->modes[mode].wait_max, unfinished);

	for (mode = 0; mode < ACCESS_MODES; mode++)
		tally->modes[mode].wait_max = Min(tally->modes[mode].wait_max, result->elapsed);
}

/*
 * Add a worker's histograms to the run's.  Its uncontended acquisitions were not
 * timed, so we add them here as waits of zero.
 */
static void
CollectHistograms(StressResult *result, Run *run, int worker)
{
	for (AccessMode mode = 0; RunHistogram(run, worker, mode); mode++)
	{
		ModeTally *tally = &result->tallies[worker].modes[mode];

		MergeHistogram(&result->histograms[mode], RunHistogram(run, worker, mode));
		if (LockTypeOf(&result->request.strategy)->hides_waits)
			continue;
		result->histograms[mode].counts[0] += tally->acquisitions - tally->samples;
		tally->samples = tally->acquisitions;
	}
}

/*
 * Estimate how much longer a worker would have held the lock if the run had not
 * stopped.  The worker may notice the stop much later, so the rest of a stall is
 * counted from the stop itself.
 */
static double
HoldLeft(const Tally *tally, const Workload *workload)
{
	int64 stall_left = Max(tally->stall_end - tally->end, 0);

	return tally->hold_left + (double) Min(stall_left, workload->stall);
}

/*
 * Compute the time per acquisition.
 *
 * An acquisition is counted as soon as the worker has the lock, so we must add the
 * time for any work that was unfinished at the stop.  We assume that holders would
 * finish in parallel, and that the think time would be spread over the CPUs.  With
 * several workers that is only an estimate, so if much work was unfinished, we report
 * no cost.
 */
static void
CollectCost(StressResult *result)
{
	int64 acquisitions = BothModes(&result->total).acquisitions;
	double elapsed = (double) result->elapsed;
	double most = result->request.workers == 1 ? MAX_UNFINISHED_SHARE_ALONE : MAX_UNFINISHED_SHARE;
	double hold = 0;

	for (int i = 0; i < result->request.workers; i++)
		hold = Max(hold, HoldLeft(&result->tallies[i], &result->request.workload));
	result->unfinished =
		hold + result->total.think_left / Min(result->request.workers, result->cpus);

	if (acquisitions > 0 && elapsed > 0 && result->unfinished <= most * elapsed)
		result->ns_per_op = (elapsed + result->unfinished) / (double) acquisitions;
	else
		result->ns_per_op = NAN;
}

static int64
SumCounters(Run *run)
{
	uint64 sum = 0;

	for (int i = 0; i < run->request.workload.locks; i++)
		sum += *CounterOf(RunLock(run, i), run->layout.stride);
	return (int64) sum;
}

/* Record what else affected the workers' CPUs during the run. */
static void
CollectSurroundings(StressResult *result, KernelCounters *counters)
{
	Bitmapset *used = NULL;

	for (int i = 0; i < result->request.workers; i++)
	{
		const Tally *tally = &result->tallies[i];

		if (tally->first_cpu < 0 || tally->cpu < 0)
			continue;
		used = bms_add_member(used, tally->first_cpu);
		used = bms_add_member(used, tally->cpu);
	}

	result->interference = InterferenceSince("", counters, used);
	result->shared_core =
		FindSharedCore("", AllowedCpus(), &result->request.workload.cpus, result->request.workers);
	result->server_version = ServerVersion();
}

/* Compute Jain's index: 1 if all have the same share, 1/n if one has everything. */
static double
Fairness(const StressResult *result)
{
	double sum = (double) result->total.share;
	double squares = 0;

	for (int i = 0; i < result->request.workers; i++)
		squares += (double) result->tallies[i].share * (double) result->tallies[i].share;
	return squares > 0 ? Min(sum * sum / (result->request.workers * squares), 1) : NAN;
}

/*
 * Build the result, once all workers are done.  "counters" were read before the run,
 * and are updated here.
 */
StressResult *
CollectResult(Run *run, KernelCounters *counters, MemoryContext context)
{
	int workers = run->request.workers;
	StressResult *result =
		MemoryContextAllocZero(context, offsetof(StressResult, tallies) + workers * sizeof(Tally));
	int64 stop;
	int64 writes;

	/* This pairs with the workers' increments of run->done, so that we see their tallies. */
	pg_read_barrier();
	stop = run->stop;

	result->request = run->request;
	result->cpus = run->cpus;
	for (int i = 0; i < workers; i++)
		result->tallies[i] = run->slots[i].tally;
	CollectTimes(result, run->warm, stop);

	for (int i = 0; i < workers; i++)
	{
		CollectLongestWait(result, i, stop);
		CollectHistograms(result, run, i);
		AddTally(&result->total, &result->tallies[i]);
	}
	for (AccessMode mode = 0; mode < ACCESS_MODES; mode++)
		MergeHistogram(&result->histogram, &result->histograms[mode]);

	CollectCost(result);
	CollectSurroundings(result, counters);
	result->fairness = Fairness(result);
	writes = result->total.modes[MODE_WRITE].acquisitions + result->total.warm_up_writes;
	result->lost_updates = writes - SumCounters(run) + result->total.torn_reads;
	return result;
}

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

#include "result.h"

static void
AddTally(Tally *total, const Tally *tally)
{
	total->acquisitions += tally->acquisitions;
	total->share += tally->share;
	total->contended += tally->contended;
	total->spins += tally->spins;
	total->sleeps += tally->sleeps;
	total->samples += tally->samples;
	total->wait_max = Max(total->wait_max, tally->wait_max);
	total->cpu_time += tally->cpu_time;
	total->voluntary_switches += tally->voluntary_switches;
	total->involuntary_switches += tally->involuntary_switches;
	total->hold += tally->hold;
	total->think += tally->think;
}

/* Find the start, the end and the overlap, and cut every worker off at the stop. */
static void
CollectTimes(Result *result, int64 stop)
{
	int64 last_start = 0;
	int64 last_end = 0;

	result->start = result->first_end = PG_INT64_MAX;
	for (int i = 0; i < result->request.workers; i++)
	{
		Tally *tally = &result->tallies[i];

		tally->start = Min(tally->start, stop);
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

/* A wait that the stop cut short counts too, and so does never getting a CPU. */
static int64
LongestWait(const Result *result, const Tally *tally, int64 stop)
{
	int64 longest = tally->wait_max;

	if (tally->start == stop)
		longest = result->elapsed;
	else if (tally->wait_start != 0)
		longest = Max(longest, stop - tally->wait_start);
	return Min(longest, result->elapsed);
}

/* Jain's index: 1 if all have the same share, 1/n if one has everything. */
static double
Fairness(const Result *result)
{
	double sum = (double) result->total.share;
	double squares = 0;

	for (int i = 0; i < result->request.workers; i++)
		squares += (double) result->tallies[i].share * (double) result->tallies[i].share;
	return squares > 0 ? Min(sum * sum / (result->request.workers * squares), 1) : NAN;
}

/* All workers must be done. */
Result *
CollectResult(Run *run, MemoryContext context)
{
	int workers = run->request.workers;
	Result *result = MemoryContextAllocZero(context, offsetof(Result, tallies) +
														 workers * sizeof(Tally));
	int64 stop;

	/* Pairs with the workers' increments of run->done. */
	pg_read_barrier();
	stop = RunStopped(run) ? run->stop : PG_INT64_MAX;

	result->request = run->request;
	result->cpus = run->cpus;
	for (int i = 0; i < workers; i++)
		result->tallies[i] = run->slots[i].tally;
	CollectTimes(result, stop);

	for (int i = 0; i < workers; i++)
	{
		Tally *tally = &result->tallies[i];

		tally->wait_max = LongestWait(result, tally, stop);
		AddTally(&result->total, tally);
		if (RunHistogram(run, i))
			MergeHistogram(&result->histogram, RunHistogram(run, i));
	}

	result->fairness = Fairness(result);
	result->lost_updates = result->total.acquisitions - (int64) SumCounters(run);
	return result;
}

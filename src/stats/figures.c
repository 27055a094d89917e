/*-------------------------------------------------------------------------
 *
 * figures.c
 *	  Means, medians and rates of a candidate's runs in one case.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "shared/median.h"
#include "stats/alone.h"
#include "stats/summary.h"

/* A few bad runs do not move a median, so a warning counts only from this share of the runs on. */
#define WEAKENING_SHARE 0.25

/* An elapsed time outside these bounds cannot have been measured, and counts as unknown. */
#define SHORTEST_ELAPSED_MS 1e-6
#define LONGEST_ELAPSED_MS 1e12

/* The values of one column that are known, in ascending order. */
typedef struct Sample
{
	double *values;
	int count;
	double sum; /* NaN without any */
} Sample;

#define SampleOf(summary, column) TakeSample((summary)->runs, offsetof(Trial, column))

static Sample
TakeSample(const List *trials, size_t offset)
{
	Sample sample = {palloc(list_length(trials) * sizeof(double))};

	CHECK_FOR_INTERRUPTS();
	foreach_ptr (char, trial, trials)
		if (!isnan(*(double *) (trial + offset)))
			sample.values[sample.count++] = *(double *) (trial + offset);
	qsort(sample.values, sample.count, sizeof(double), CompareDoubles);
	sample.sum = sample.count > 0 ? 0 : NAN;
	for (int i = 0; i < sample.count; i++)
		sample.sum += sample.values[i];
	return sample;
}

/* Interpolate as percentile_cont() does. */
static double
Percentile(Sample sample, double share)
{
	double place = share * (sample.count - 1);
	double below;
	double above;

	if (sample.count == 0)
		return NAN;
	below = sample.values[(int) place];
	above = sample.values[(int) ceil(place)];
	return below + (place - floor(place)) * (above - below);
}

/* Return the standard deviation, by Youngs and Cramer's method as stddev_samp() does. */
static double
Deviation(Sample sample)
{
	double sum = 0;
	double squares = 0;

	for (int n = 1; n <= sample.count; n++)
	{
		double value = sample.values[n - 1];
		double distance;

		sum += value;
		distance = value * n - sum;
		if (n > 1)
			squares += distance * distance / (n * (n - 1.0));
	}
	return sample.count > 1 ? sqrt(squares / (sample.count - 1)) : NAN;
}

/* The sums of two figures, over the runs that have both. */
typedef struct Rate
{
	double count;
	double per;
} Rate;

static void
AddToRate(Rate *rate, double count, double per)
{
	if (!isnan(count + per))
		*rate = (Rate){rate->count + count, rate->per + per};
}

static double
RateOf(Rate rate, double scale)
{
	return rate.per != 0 ? scale * rate.count / rate.per : NAN;
}

/*
 * Return the milliseconds that a run of pgbench counts for, or NaN for any other run.  A run
 * that completed no transaction has no time per operation, but its elapsed time still counts.
 * Runs whose elapsed time is unknown all count as 1.
 */
double
PgbenchTime(const Trial *trial)
{
	if (trial->kind == TRIAL_MICROBENCHMARK ||
		(isnan(trial->ns_per_op) && trial->acquisitions != 0))
		return NAN;
	if (trial->elapsed_ms >= SHORTEST_ELAPSED_MS && trial->elapsed_ms <= LONGEST_ELAPSED_MS)
		return trial->elapsed_ms;
	return isnan(trial->ns_per_op) ? 0 : 1;
}

/* Return a run's CPU time for each operation, in nanoseconds. */
double
CpuPerOperation(const Trial *trial)
{
	return NS_PER_MSEC * trial->cpu_ms / trial->acquisitions;
}

static void
AddUpRates(Summary *summary)
{
	Rate transactions = {0}, spins = {0}, sleeps = {0}, switches = {0}, voluntary = {0}, cpu = {0};

	foreach_ptr (Trial, run, summary->runs)
	{
		AddToRate(&transactions, fmax(PgbenchTime(run) / run->ns_per_op, 0), PgbenchTime(run));
		AddToRate(&cpu, run->cpu_ms > 0 ? run->cpu_ms : NAN, run->acquisitions);
		AddToRate(&spins, run->spins, run->acquisitions);
		AddToRate(&sleeps, run->sleeps, run->acquisitions);
		AddToRate(&switches, run->voluntary + run->involuntary, run->elapsed_ms);
		AddToRate(&voluntary, run->voluntary, run->elapsed_ms);
	}
	summary->ops_per_s = transactions.count > 0 ? RateOf(transactions, 1e9) : 1e9 / summary->median;
	summary->cpu_per_op = RateOf(cpu, NS_PER_MSEC);
	summary->spins = RateOf(spins, 1);
	summary->sleeps = RateOf(sleeps, 1);

	/* The runs of pgbench all lack the involuntary switches. */
	summary->switches = RateOf(switches.per != 0 ? switches : voluntary, 1000);
}

/* Count the trials that have any of these warnings. */
int
CountWarned(const List *trials, WarningSet kinds)
{
	int count = 0;

	foreach_ptr (Trial, trial, trials)
		count += (trial->warnings & kinds) != 0;
	return count;
}

/* Fill in the figures that come from the candidate's own runs, without the baseline's. */
void
DescribeRuns(Summary *summary, const List *kinds)
{
	Sample times = SampleOf(summary, ns_per_op);
	Sample fairness = SampleOf(summary, fairness);
	Sample waits = SampleOf(summary, wait_max);
	Sample durations = SampleOf(summary, duration_ms);

	summary->n = times.count;
	summary->mean = times.sum / times.count;
	summary->stddev = Deviation(times);
	summary->median = Percentile(times, 0.5);
	summary->q1 = Percentile(times, 0.25);
	summary->q3 = Percentile(times, 0.75);
	summary->best = Percentile(times, 0);
	summary->lost_updates = SampleOf(summary, lost_updates).sum;
	summary->fairness = Percentile(fairness, 0.5);
	summary->fairness_q1 = Percentile(fairness, 0.25);
	summary->wait_p999 = Percentile(SampleOf(summary, wait_p999), 0.5);
	summary->longest_wait = Percentile(waits, 0.5);
	summary->longest_wait_q3 = Percentile(waits, 0.75);
	summary->wait_max = Percentile(waits, 1);
	summary->shortest_ms = Percentile(durations, 0);
	summary->longest_ms = Percentile(durations, 1);
	summary->seconds = SampleOf(summary, elapsed_ms).sum / 1000;
	AddUpRates(summary);
	summary->ran_alone = MostlyRanAlone(summary->runs);

	foreach_ptr (WarningKind, kind, kinds)
	{
		int warned = CountWarned(summary->runs, kind->bit);
		double least =
			kind->effect == EFFECT_VOIDS ? 1 : WEAKENING_SHARE * list_length(summary->runs);

		if (warned > 0)
			summary->warnings |= kind->bit;
		if (warned >= least && kind->effect != EFFECT_HARMLESS)
			summary->doubts |= kind->bit;
		if (warned >= least && kind->effect == EFFECT_DISTURBED)
			summary->disturbed = true;
	}
}

/*-------------------------------------------------------------------------
 *
 * figures.c
 *	  Means, medians and rates of the runs of one cell.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "shared/median.h"
#include "stats/summary.h"

/* Medians bear most warnings, unless this share of the runs has them. */
#define WEAKENING_SHARE 0.25

/* The values of one column that are known, in ascending order. */
typedef struct Sample
{
	double *values;
	int count;
	double sum; /* NaN without any */
} Sample;

#define SampleOf(cell, column) TakeSample((cell)->runs, offsetof(Trial, column))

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
	double below = sample.count > 0 ? sample.values[(int) place] : NAN;

	return sample.count > 0 ?
			   below + (place - floor(place)) * (sample.values[(int) ceil(place)] - below) :
			   NAN;
}

/* Return the standard deviation, by Youngs and Cramer's method as stddev_samp() does. */
static double
Deviation(Sample sample)
{
	double sum = 0;
	double squares = 0;

	for (int n = 1; n <= sample.count; n++)
	{
		double distance = sample.values[n - 1] * n - (sum += sample.values[n - 1]);

		squares += n > 1 ? distance * distance / (n * (n - 1.0)) : 0;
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
 * Return the milliseconds that a run of pgbench counts for, or NaN for any other run.  One that
 * made no pass has no cost, but its time counts.  Runs without a time weigh alike.
 */
double
TimeInPasses(const Trial *trial)
{
	if (trial->kind == TRIAL_MICROBENCHMARK || (isnan(trial->cost) && trial->acquisitions != 0))
		return NAN;
	return trial->elapsed_ms >= 1e-6 && trial->elapsed_ms <= 1e12 ? trial->elapsed_ms :
																	!isnan(trial->cost);
}

static void
AddUpRates(Summary *cell)
{
	Rate passes = {0}, spins = {0}, sleeps = {0}, switches = {0}, voluntary = {0};

	foreach_ptr (Trial, run, cell->runs)
	{
		AddToRate(&passes, fmax(TimeInPasses(run) / run->cost, 0), TimeInPasses(run));
		AddToRate(&spins, run->spins, run->acquisitions);
		AddToRate(&sleeps, run->sleeps, run->acquisitions);
		AddToRate(&switches, run->voluntary + run->involuntary, run->elapsed_ms);
		AddToRate(&voluntary, run->voluntary, run->elapsed_ms);
	}
	cell->ops_per_s = passes.count > 0 ? RateOf(passes, 1e9) : 1e9 / cell->median;
	cell->spins = RateOf(spins, 1);
	cell->sleeps = RateOf(sleeps, 1);

	/* The runs of pgbench all lack the involuntary switches. */
	cell->switches = RateOf(switches.per != 0 ? switches : voluntary, 1000);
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

/* Fill in all that a cell's own runs tell. */
void
DescribeRuns(Summary *cell, const List *kinds)
{
	Sample costs = SampleOf(cell, cost);
	Sample fairness = SampleOf(cell, fairness);
	Sample waits = SampleOf(cell, wait_max);
	Sample durations = SampleOf(cell, duration_ms);

	cell->n = costs.count;
	cell->mean = costs.sum / costs.count;
	cell->stddev = Deviation(costs);
	cell->median = Percentile(costs, 0.5);
	cell->q1 = Percentile(costs, 0.25);
	cell->q3 = Percentile(costs, 0.75);
	cell->best = Percentile(costs, 0);
	cell->lost_updates = SampleOf(cell, lost_updates).sum;
	cell->fairness = Percentile(fairness, 0.5);
	cell->fairness_q1 = Percentile(fairness, 0.25);
	cell->wait_p999 = Percentile(SampleOf(cell, wait_p999), 0.5);
	cell->longest_wait = Percentile(waits, 0.5);
	cell->longest_wait_q3 = Percentile(waits, 0.75);
	cell->wait_max = Percentile(waits, 1);
	cell->shortest_ms = Percentile(durations, 0);
	cell->longest_ms = Percentile(durations, 1);
	cell->seconds = SampleOf(cell, elapsed_ms).sum / 1000;
	AddUpRates(cell);

	foreach_ptr (WarningKind, kind, kinds)
	{
		int warned = CountWarned(cell->runs, kind->bit);
		double least = kind->effect == EFFECT_VOIDS ? 1 : WEAKENING_SHARE * list_length(cell->runs);

		cell->warnings |= warned > 0 ? kind->bit : 0;
		cell->doubts |= warned >= least && kind->effect != EFFECT_HARMLESS ? kind->bit : 0;
	}
}

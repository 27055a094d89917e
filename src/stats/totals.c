/*-------------------------------------------------------------------------
 *
 * totals.c
 *	  The speedup under pgbench, as the ratio of the tps over all runs.
 *
 * A long run of pgbench pays for every slow transaction, however rare.  The median of short
 * runs would miss those that fall into fewer than half of the runs, so here the runs are added
 * up.  The interval is Student's, for the logarithm of the speedup.  By the delta method, each
 * pair moves that logarithm by its shares of the four sums, taken with their signs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "port/clock.h"
#include "stats/totals.h"

/* Rounding leaves a standard error uncertain by much less than this, so none is smaller. */
#define LEAST_ERROR 1e-6

#define BISECTIONS 50

/* Runs of this length hold so many transactions that a few pairs suffice for Student's t. */
#define LONG_RUN NS_PER_SEC
#define FEWEST_LONG_PAIRS 3

static const double Signs[PAIR_FIGURES] = {1, -1, -1, 1};

void
AddToTotals(Totals *totals, RunTotal baseline, RunTotal candidate)
{
	double figures[] = {candidate.transactions, candidate.time, baseline.transactions,
						baseline.time};

	totals->pairs++;
	totals->wins += candidate.transactions / candidate.time > baseline.transactions / baseline.time;
	for (int i = 0; i < PAIR_FIGURES; i++)
	{
		totals->sums[i] += figures[i];
		for (int j = 0; j < PAIR_FIGURES; j++)
			totals->products[i][j] += figures[i] * figures[j];
	}
}

double
CandidateTime(const Totals *totals)
{
	return totals->sums[1];
}

/* Return the speedup, or NaN unless both the candidate and the baseline completed transactions. */
static double
TotalSpeedup(const Totals *totals)
{
	double speedup = totals->sums[0] / totals->sums[1] / (totals->sums[2] / totals->sums[3]);

	return isfinite(log(speedup)) ? speedup : NAN;
}

/* Return the standard error of the speedup's logarithm; NaN with one pair. */
static double
StandardError(const Totals *totals)
{
	double squares = 0;

	for (int i = 0; i < PAIR_FIGURES; i++)
		for (int j = 0; j < PAIR_FIGURES; j++)
			squares +=
				Signs[i] * Signs[j] * totals->products[i][j] / totals->sums[i] / totals->sums[j];
	if (totals->pairs < 2 || !isfinite(squares))
		return NAN;
	return fmax(sqrt(fmax(squares, 0) * totals->pairs / (totals->pairs - 1)), LEAST_ERROR);
}

/*
 * Return the probability that Student's t lies beyond sqrt(degrees) * tan(angle), on either side.
 * For whole degrees of freedom, that is a finite series in the angle's cosine.
 */
static double
StudentTail(double angle, int degrees)
{
	double cosine = cos(angle);
	bool odd = degrees % 2 != 0;
	double term = odd ? cosine : 1;
	double sum = 0;

	CHECK_FOR_INTERRUPTS();
	for (int power = odd; power <= degrees - 2; power += 2)
	{
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	return fmax(1 - (odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum), 0);
}

/* Return the half-width of an interval with this risk, for the logarithm of the speedup. */
static double
HalfWidth(const Totals *totals, double risk)
{
	int degrees = totals->pairs - 1;
	double low = 0;
	double high = M_PI_2;

	for (int i = 0; i < BISECTIONS; i++)
	{
		double middle = (low + high) / 2;

		if (StudentTail(middle, degrees) >= risk)
			low = middle;
		else
			high = middle;
	}
	return sqrt(degrees) * tan(high) * StandardError(totals);
}

/* Return the fewest pairs that get an interval, if a run takes so many nanoseconds. */
int
FewestTotalPairs(double risk, double run_time)
{
	return run_time >= LONG_RUN ? FEWEST_LONG_PAIRS : FewestRounds(risk);
}

/* The same for runs like those so far. */
int
FewestPairsLike(const Totals *totals, double risk)
{
	return FewestTotalPairs(risk, CandidateTime(totals) / totals->pairs);
}

/* Judge the pairs so far.  There is no interval with fewer than so many. */
Judgement
JudgeTotals(const Totals *totals, double margin, double risk, int fewest_pairs)
{
	double speedup = TotalSpeedup(totals);
	double factor = exp(HalfWidth(totals, risk));
	double t = fabs(log(speedup)) / StandardError(totals);
	int degrees = totals->pairs - 1;
	Judgement test = {VERDICT_NONE, speedup,	  speedup / factor, speedup * factor,
					  NAN,			totals->wins, totals->pairs};

	if (isnan(speedup))
		return NO_JUDGEMENT;
	if (totals->pairs < fewest_pairs || !isfinite(log(test.low) + log(test.high)))
		test.low = test.high = NAN;
	if (!isnan(t))
		test.p_value = StudentTail(atan2(t, sqrt(degrees)), degrees);
	test.verdict = VerdictOf(test.low, test.high, margin);
	return test;
}

/* Guess how many more pairs a verdict takes, if the speedup and the scatter stay as they are. */
double
TotalPairsLacking(const Totals *totals, double margin, double risk)
{
	double difference = fabs(log(TotalSpeedup(totals)));
	double room = fmax(difference, log1p(margin) - difference);
	double needed = totals->pairs * pow(HalfWidth(totals, risk) / room, 2);

	/* Until there is an interval, the scatter is hardly known. */
	if (totals->pairs < FewestPairsLike(totals, risk))
		needed = FewestPairsLike(totals, risk);
	return fmax(needed - totals->pairs, 0);
}

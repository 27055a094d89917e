/*-------------------------------------------------------------------------
 *
 * verdict.c
 *	  The rule that turns an interval into a verdict, and the microbenchmark's sign test.
 *
 * "margin" is the difference that is too small to care about, and "risk" is one verdict's
 * share of alpha.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/float.h"

#include "shared/median.h"
#include "stats/verdict.h"

/* An interval is widened for a resolution finer than this only if that changes its verdict. */
#define COARSE_STEP 0.01

/* Return the fewest rounds that can give a verdict.  With fewer, even winning all may be luck. */
int
FewestRounds(double risk)
{
	return (int) fmin(ceil(log2(2 / risk)), PG_INT16_MAX);
}

/* Return the verdict of an interval.  It is inconclusive if there is no interval. */
Verdict
VerdictOf(double low, double high, double margin)
{
	if (low >= 1 / (1 + margin) && high <= 1 + margin)
		return VERDICT_EQUIVALENT;
	if (low > 1)
		return VERDICT_FASTER;
	return high < 1 ? VERDICT_SLOWER : VERDICT_INCONCLUSIVE;
}

/*
 * Return 2 P(Binomial(n, 1/2) <= k) for each k up to n / 2.  The sums are exact as long as they
 * fit a double.  Beyond that, powers of two are moved out of them, so that no n overflows.
 */
static double *
BinomialTails(int n)
{
	double *tails = palloc((n / 2 + 1) * sizeof(double));
	double combinations = 1; /* n choose k */
	double total = 0;
	int exponent = 1 - n;

	for (int k = 0; k <= n / 2; k++)
	{
		total += combinations;
		tails[k] = fmin(ldexp(total, exponent), 1);
		combinations = combinations * (n - k) / (k + 1);
		if (combinations > 0x1p64)
		{
			combinations /= 0x1p64;
			total /= 0x1p64;
			exponent += 64;
		}
	}
	return tails;
}

/*
 * Judge the ratios of the baseline's time to the candidate's, of which there must be some.
 * This sorts them, and reads the median and the interval off their order.
 */
Judgement
SignTest(double *ratios, int pairs, double margin, double risk)
{
	Judgement test = {.low = NAN, .high = NAN, .pairs = pairs};
	const double *tails = BinomialTails(pairs);
	int losses = 0;

	qsort(ratios, pairs, sizeof(double), CompareDoubles);
	for (int i = 0; i < pairs; i++)
	{
		test.wins += ratios[i] > 1;
		losses += ratios[i] < 1;
	}
	for (int k = 0; k <= pairs / 2 && tails[k] <= risk; k++)
	{
		test.low = ratios[k];
		test.high = ratios[pairs - 1 - k];
	}

	test.speedup = ratios[(pairs - 1) / 2];
	test.speedup *= sqrt(float8_div(ratios[pairs / 2], test.speedup));
	test.p_value = BinomialTails(test.wins + losses)[Min(test.wins, losses)];
	test.verdict = VerdictOf(test.low, test.high, margin);
	return test;
}

/*
 * Widen an interval to "step", which is what one acquisition more or less does to a ratio.
 * Two runs of 5 acquisitions each have the same time per operation whether the truth is 5.1 or 5.9.
 */
Judgement
AllowForResolution(Judgement test, double step, double margin)
{
	Judgement wider = test;

	wider.low = fmin(test.low, test.speedup / (1 + step));
	wider.high = fmax(test.high, test.speedup * (1 + step));
	wider.verdict = VerdictOf(wider.low, wider.high, margin);
	if (isnan(test.low))
		return test;
	return step >= COARSE_STEP || wider.verdict != test.verdict ? wider : test;
}

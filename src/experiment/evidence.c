/*-------------------------------------------------------------------------
 *
 * evidence.c
 *	  When a comparison may stop early.
 *
 * The verdict itself is a sign test, made in SQL on however many rounds there
 * turn out to be.  Making that test after every round, and stopping when it
 * passes, would find a difference sooner or later where there is none.  So we
 * stop only on much stronger evidence, of a kind that holds however often one
 * looks.
 *
 * If heads and tails are equally likely, the probability of the series so far
 * under a coin of unknown bias, over its probability under a fair coin, is a
 * martingale that starts at 1.  By Ville's inequality, the chance that it ever
 * reaches 1/risk is at most risk.  Evidence that strong also passes the sign
 * test, so a comparison that stops here has a verdict there.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "experiment/evidence.h"

/* A ratio counts for one side only if one acquisition more or less could not change that. */
void
AddPair(Evidence *evidence, const Outcome *baseline, const Outcome *candidate, double margin)
{
	double ratio = baseline->cost / candidate->cost;
	double step = 1 + fmax(1 / baseline->acquisitions + 1 / candidate->acquisitions, 0);

	if (isnan(ratio))
		return;
	evidence->pairs++;
	evidence->wins += ratio / step > 1;
	evidence->losses += ratio * step < 1;
	evidence->no_large_gain += ratio * step <= 1 + margin;
	evidence->no_large_loss += ratio / step >= 1 / (1 + margin);
}

/* With all biases equally likely, the martingale is 2^n heads! tails! / (n + 1)!. */
static bool
MostlyHeads(int heads, int n, double risk)
{
	return 2 * heads > n &&
		   n * M_LN2 + lgamma(heads + 1) + lgamma(n - heads + 1) - lgamma(n + 2) >= -log(risk);
}

/* "risk" is the verdict's share of alpha. */
bool
IsDecided(const Evidence *evidence, double risk)
{
	int n = evidence->pairs;
	double early = risk * EARLY_SHARE;

	return MostlyHeads(evidence->wins, n, early) || MostlyHeads(evidence->losses, n, early) ||
		   (MostlyHeads(evidence->no_large_gain, n, early) && MostlyHeads(evidence->no_large_loss, n, early));
}

/* With fewer rounds, the sign test has no verdict even if one side wins them all. */
int
FewestRounds(double risk)
{
	return (int) ceil(log2(2 / risk));
}

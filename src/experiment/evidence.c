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
#include "experiment/tolerance.h"

/* What one acquisition more or less in each of two runs does to their ratio; NaN if unknown. */
double
ResolutionStep(double acquisitions, double others)
{
	return acquisitions > 0 && others > 0 ? 1 / acquisitions + 1 / others : NAN;
}

/* A ratio counts for one side only if one acquisition more or less could not change that. */
void
AddPair(Evidence *evidence, const Outcome *baseline, const Outcome *candidate, double margin)
{
	double ratio = baseline->cost / candidate->cost;
	double step = 1 + fmax(ResolutionStep(baseline->acquisitions, candidate->acquisitions), 0);

	evidence->lost_updates |= candidate->lost_updates;
	if (isnan(ratio))
		return;
	evidence->pairs++;
	evidence->wins += ratio / step > 1;
	evidence->losses += ratio * step < 1;
	evidence->no_large_gain += ratio * step <= 1 + margin;
	evidence->no_large_loss += ratio / step >= 1 / (1 + margin);
	evidence->tolerable += ratio / step >= 1 - TOLERATED_LOSS;
	evidence->intolerable += ratio * step < 1 - TOLERATED_LOSS;
	evidence->starving += IsClearlyLessFair(candidate->fairness, baseline->fairness) ||
						  WaitsClearlyLonger(candidate->wait_max, baseline->wait_max);
}

/*
 * If so many of the rounds were of some kind, is it sure that most would be?
 * "risk" is the verdict's share of alpha.  With all biases equally likely, the
 * martingale is 2^n heads! tails! / (n + 1)!.
 */
bool
IsMostly(const Evidence *evidence, int rounds, double risk)
{
	int n = evidence->pairs;

	return 2 * rounds > n &&
		   n * M_LN2 + lgamma(rounds + 1) + lgamma(n - rounds + 1) - lgamma(n + 2) >=
			   -log(risk * EARLY_SHARE);
}

bool
IsDecided(const Evidence *evidence, double risk)
{
	return IsMostly(evidence, evidence->wins, risk) || IsMostly(evidence, evidence->losses, risk) ||
		   (IsMostly(evidence, evidence->no_large_gain, risk) &&
			IsMostly(evidence, evidence->no_large_loss, risk));
}

/* With fewer rounds, the sign test has no verdict even if one side wins them all. */
int
FewestRounds(double risk)
{
	return (int) ceil(log2(2 / risk));
}

/*-------------------------------------------------------------------------
 *
 * evidence.c
 *	  When a comparison may stop early.
 *
 * The microbenchmark's verdict is a sign test, made on however many rounds there
 * turn out to be.  Making that test after every round, and stopping when it
 * passes, would find a difference sooner or later where there is none.  So we
 * stop only on much stronger evidence, of a kind that stays valid with repeated tests.
 *
 * If heads and tails are equally likely, the probability of the rounds so far
 * under a coin of unknown bias, over its probability under a fair coin, is a
 * martingale that starts at 1.  By Ville's inequality, the chance that it ever
 * reaches 1/risk is at most risk.  Evidence that strong also passes the sign
 * test, so a comparison that stops here has a verdict there.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "stats/evidence.h"
#include "stats/tolerance.h"

/* Return what one acquisition more or less in each of two runs does to their ratio, or NaN. */
double
ResolutionStep(double acquisitions, double others)
{
	return acquisitions > 0 && others > 0 ? 1 / acquisitions + 1 / others : NAN;
}

/*
 * Count the ratio of one pair.  It counts as a win or a loss only if one acquisition more or
 * less could not change that.
 */
void
AddRatio(Evidence *evidence, double ratio, double resolution, double margin)
{
	double step = 1 + fmax(resolution, 0);

	evidence->pairs++;
	evidence->wins += ratio / step > 1;
	evidence->losses += ratio * step < 1;
	evidence->no_large_gain += ratio * step <= 1 + margin;
	evidence->no_large_loss += ratio / step >= 1 / (1 + margin);
	evidence->tolerable += ratio / step >= 1 - TOLERATED_LOSS;
	evidence->intolerable += ratio * step < 1 - TOLERATED_LOSS;
}

static RunTotal
TotalOf(const Outcome *outcome)
{
	return (RunTotal){outcome->acquisitions, outcome->acquisitions * outcome->ns_per_op};
}

void
AddPair(Evidence *evidence, const Outcome *baseline, const Outcome *candidate, double margin)
{
	double ratio = baseline->ns_per_op / candidate->ns_per_op;

	evidence->lost_updates |= candidate->lost_updates;
	if (isnan(ratio))
		return;
	AddToTotals(&evidence->totals, TotalOf(baseline), TotalOf(candidate));
	AddRatio(evidence, ratio, ResolutionStep(baseline->acquisitions, candidate->acquisitions),
			 margin);
	evidence->starving += IsClearlyLessFair(candidate->fairness, baseline->fairness) ||
						  WaitsClearlyLonger(candidate->wait_max, baseline->wait_max);
}

/*
 * Given that so many of the rounds so far were of some kind, is it sure that most rounds would
 * be?  "risk" is the verdict's share of alpha.  With all biases equally likely, the martingale
 * is 2^n heads! tails! / (n + 1)!.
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

/*
 * Guess how many pairs it takes for the sign test to show that most rounds are of some
 * kind, if so many have been so far.  Each pair adds the information between their share
 * and a half.  The share is taken as half a standard error better than it was, so that a
 * few unlucky rounds do not make a verdict look hopeless.
 */
static double
PairsToShow(const Evidence *evidence, int rounds, double risk)
{
	double n = evidence->pairs;
	double share = fmin(rounds / n + 0.25 / sqrt(n), n / (n + 1));

	if (!(share > 0.5))
		return INFINITY;
	return log(2 / risk) / (M_LN2 + share * log(share) + (1 - share) * log(1 - share));
}

/* Guess how many more pairs a verdict takes, which may be infinite. */
double
PairsLacking(const Evidence *evidence, double risk)
{
	int most = Max(Max(evidence->wins, evidence->losses),
				   Min(evidence->no_large_gain, evidence->no_large_loss));

	/* Even one that is all but decided needs some more, to be sure. */
	return fmax(PairsToShow(evidence, most, risk) - evidence->pairs, evidence->pairs / 4.0);
}

/*
 * May a comparison under pgbench stop?  Here the risk of stopping early is shared out among the
 * tests, of which there is one after each pair.  The test after n pairs gets fewest / (n * (n +
 * 1)) of it, and those shares add up to 1 over all n from the fewest pairs on.
 */
bool
TotalsAreDecided(const Evidence *evidence, double margin, double risk)
{
	double n = evidence->totals.pairs;
	int fewest = FewestRounds(risk);
	double share = EARLY_SHARE * fewest / (n * (n + 1));
	Verdict verdict = JudgeTotals(&evidence->totals, margin, share * risk, fewest).verdict;

	return verdict != VERDICT_NONE && verdict != VERDICT_INCONCLUSIVE;
}

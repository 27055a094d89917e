/*-------------------------------------------------------------------------
 *
 * verdict.h
 *	  The rule that turns an interval into a verdict, and the microbenchmark's sign test.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_VERDICT_H
#define SPINSTRESS_VERDICT_H

/* The SQL functions that take these as arguments declare the same defaults. */
#define DEFAULT_MARGIN 0.02
#define DEFAULT_ALPHA 0.05

typedef enum Verdict
{
	VERDICT_NONE,
	VERDICT_FASTER,
	VERDICT_SLOWER,
	VERDICT_EQUIVALENT,
	VERDICT_INCONCLUSIVE
} Verdict;

#define VERDICT_KINDS (VERDICT_INCONCLUSIVE + 1)

/* What the pairs of a candidate and its baseline show.  A figure that is unknown is NaN. */
typedef struct Judgement
{
	Verdict verdict;
	double speedup;
	double low; /* the interval, which takes FewestRounds() */
	double high;
	double p_value;
	int wins;
	int pairs;
} Judgement;

#define NO_JUDGEMENT ((Judgement){VERDICT_NONE, NAN, NAN, NAN, NAN})

extern int FewestRounds(double risk);
extern Verdict VerdictOf(double low, double high, double margin);
extern Judgement SignTest(double *ratios, int pairs, double margin, double risk);
extern Judgement AllowForResolution(Judgement test, double step, double margin);

#endif /* SPINSTRESS_VERDICT_H */

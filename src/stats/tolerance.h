/*-------------------------------------------------------------------------
 *
 * tolerance.h
 *	  How much worse than the baseline a lock may be, and still be recommended.
 *
 * The search and the report must agree on this, or the search would spend its
 * time on finalists that the report turns down.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TOLERANCE_H
#define SPINSTRESS_TOLERANCE_H

#include "port/clock.h"

/* No case may have a speedup under 1 minus this. */
#define TOLERATED_LOSS 0.05

/* The same for the checks on ordinary loads, which have nothing to gain. */
#define TOLERATED_IN_CHECK 0.02

/*
 * Is a typical run clearly worse than a bad one of the baseline?  This and the next are false if
 * either figure is NaN.
 */
static inline bool
IsClearlyLessFair(double fairness, double baseline)
{
	return fairness < baseline - 0.05;
}

static inline bool
WaitsClearlyLonger(double longest_wait, double baseline)
{
	return longest_wait > 2 * baseline && longest_wait > baseline + 500 * NS_PER_USEC;
}

#endif /* SPINSTRESS_TOLERANCE_H */

/*-------------------------------------------------------------------------
 *
 * histogram.h
 *	  A log-linear histogram of wait times.
 *
 * Short waits have a bucket for each nanosecond.  Above them, each doubling is
 * cut into equal parts, so that no bucket is wider than 2.4% of its start.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_HISTOGRAM_H
#define SPINSTRESS_HISTOGRAM_H

#include "port/pg_bitutils.h"

#define EXACT_BITS 7
#define EXACT_BUCKETS (1 << EXACT_BITS)
#define BUCKETS_PER_DOUBLING 48
#define DOUBLINGS 36 /* up to 2^43 ns, past the longest run */
#define HISTOGRAM_BUCKETS (EXACT_BUCKETS + DOUBLINGS * BUCKETS_PER_DOUBLING)

typedef struct Histogram
{
	uint64 counts[HISTOGRAM_BUCKETS];
} Histogram;

static inline int
BucketOf(int64 ns)
{
	int bits;
	int64 part;

	if (ns < EXACT_BUCKETS)
		return (int) Max(ns, 0);

	bits = pg_leftmost_one_pos64(ns);
	part = ((ns - (INT64CONST(1) << bits)) * BUCKETS_PER_DOUBLING) >> bits;
	return Min(EXACT_BUCKETS + (bits - EXACT_BITS) * BUCKETS_PER_DOUBLING + (int) part,
			   HISTOGRAM_BUCKETS - 1);
}

extern int64 BucketStart(int bucket);
extern void MergeHistogram(Histogram *into, const Histogram *from);
extern double HistogramPercentile(const Histogram *histogram, int per_mille);

#endif /* SPINSTRESS_HISTOGRAM_H */

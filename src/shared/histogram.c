/*-------------------------------------------------------------------------
 *
 * histogram.c
 *	  A log-linear histogram of wait times.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "shared/histogram.h"

/* Return the shortest wait in a bucket, which is also where the previous bucket ends. */
int64
BucketStart(int bucket)
{
	int64 base;
	int part;

	if (bucket < EXACT_BUCKETS)
		return bucket;

	base = (int64) EXACT_BUCKETS << ((bucket - EXACT_BUCKETS) / BUCKETS_PER_DOUBLING);
	part = (bucket - EXACT_BUCKETS) % BUCKETS_PER_DOUBLING;
	return base + (base * part + BUCKETS_PER_DOUBLING - 1) / BUCKETS_PER_DOUBLING;
}

static uint64
HistogramTotal(const Histogram *histogram)
{
	uint64 total = 0;

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		total += histogram->counts[i];
	return total;
}

void
MergeHistogram(Histogram *into, const Histogram *from)
{
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		into->counts[i] += from->counts[i];
}

/* Return the middle of the bucket that holds a percentile, or NaN if there are no samples. */
double
HistogramPercentile(const Histogram *histogram, int per_mille)
{
	uint64 total = HistogramTotal(histogram);
	uint64 seen = 0;

	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
	{
		seen += histogram->counts[i];
		if (seen > 0 && seen * 1000 >= total * per_mille)
			return (double) (BucketStart(i) + BucketStart(i + 1) - 1) / 2;
	}
	return NAN;
}

/*-------------------------------------------------------------------------
 *
 * median.h
 *	  The median of a few timings, which shrugs off the one that was preempted.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MEDIAN_H
#define SPINSTRESS_MEDIAN_H

static inline int
CompareDoubles(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) -
		   (*(const double *) a < *(const double *) b);
}

/* Sorts the samples, of which there must be an odd number. */
static inline double
Median(double *samples, int count)
{
	qsort(samples, count, sizeof(double), CompareDoubles);
	return samples[count / 2];
}

#endif /* SPINSTRESS_MEDIAN_H */

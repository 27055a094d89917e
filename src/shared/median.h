/*-------------------------------------------------------------------------
 *
 * median.h
 *	  The median of a few timings, which ignores the odd one that was preempted.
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

/* Return the median.  This sorts the samples in place. */
static inline double
Median(double *samples, int count)
{
	qsort(samples, count, sizeof(double), CompareDoubles);
	return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

#endif /* SPINSTRESS_MEDIAN_H */

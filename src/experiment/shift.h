/*-------------------------------------------------------------------------
 *
 * shift.h
 *	  Decides when a new pool takes over.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SHIFT_H
#define SPINSTRESS_SHIFT_H

#include "experiment/design.h"

/* The time of one pool.  Starts as zeroes. */
typedef struct Shift
{
	int64 began;
	int workers;
	bool launching; /* the latest step needs more of them */
	int64 cost;		/* the time that such steps have taken beyond their runs */
} Shift;

extern bool CanReuseWorkers(Shift *shift, const Batch *batch, int workers, bool new_round,
							int64 now);

#endif /* SPINSTRESS_SHIFT_H */

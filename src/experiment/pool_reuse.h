/*-------------------------------------------------------------------------
 *
 * pool_reuse.h
 *	  Decides when the worker pool is replaced by a new one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_POOL_REUSE_H
#define SPINSTRESS_POOL_REUSE_H

#include "experiment/design.h"

/* What the schedule knows about the current worker pool.  It starts as zeroes. */
typedef struct PoolUsage
{
	int64 began;
	int workers;
	bool launching; /* the latest step has to launch more workers */
	int64 cost;		/* the time that launching them has taken */
} PoolUsage;

extern bool CanReuseWorkers(PoolUsage *pool, const Batch *batch, int workers, bool new_round,
							int64 now);

#endif /* SPINSTRESS_POOL_REUSE_H */

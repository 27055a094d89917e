/*-------------------------------------------------------------------------
 *
 * pool_reuse.c
 *	  Decides when the worker pool is replaced by a new one.
 *
 * A process's memory layout affects its speed, and the confidence intervals should
 * include that variation.  So we replace the workers as often as we can afford to, but
 * never between the two runs of a pair.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "experiment/pool_reuse.h"
#include "port/clock.h"

/* A pool is kept for this many times as long as it took to launch, and for a minimum time. */
#define LIFETIME_PER_LAUNCH_TIME 20
#define MIN_POOL_LIFETIME (400 * NS_PER_MSEC)

/* May the run that begins now use the previous run's workers? */
bool
CanReuseWorkers(PoolUsage *pool, const Batch *batch, int workers, bool new_round, int64 now)
{
	bool over = now - pool->began >= Max(LIFETIME_PER_LAUNCH_TIME * pool->cost, MIN_POOL_LIFETIME);
	bool keeps = pool->workers > 0 && !(new_round && over);

	/* Under pgbench, the same pgbench process serves one round.  Our workers sleep meanwhile. */
	if (batch->sliced)
	{
		pool->launching = false;
		return !new_round;
	}

	if (!keeps)
		*pool = (PoolUsage){.began = now};

	pool->launching = workers > pool->workers;
	if (pool->launching)
		pool->workers = workers;
	return keeps;
}

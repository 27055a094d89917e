/*-------------------------------------------------------------------------
 *
 * shift.c
 *	  Decides when a new pool takes over.
 *
 * A process's place in memory affects its speed, and the intervals should cover that.  So
 * a pool is replaced as often as costs little, but never between the two runs of a pair.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "experiment/shift.h"
#include "port/clock.h"

/* A pool serves this many times as long as it took to launch, and at least this long. */
#define LAUNCHES_PER_SHIFT 20
#define SHORTEST_SHIFT (400 * NS_PER_MSEC)

/* May the last step's pool make the one that begins now? */
bool
CanReuseWorkers(Shift *shift, const Batch *batch, int workers, bool new_round, int64 now)
{
	bool over = now - shift->began >= Max(LAUNCHES_PER_SHIFT * shift->cost, SHORTEST_SHIFT);
	bool keeps = shift->workers > 0 && !(new_round && over);

	/* A slice's pool is its pgbench, which serves one round.  Our workers sleep meanwhile. */
	if (batch->sliced)
	{
		shift->launching = false;
		return !new_round;
	}

	if (!keeps)
		*shift = (Shift){.began = now};

	shift->launching = workers > shift->workers;
	if (shift->launching)
		shift->workers = workers;
	return keeps;
}

/*-------------------------------------------------------------------------
 *
 * spy.c
 *	  A lock for one worker, which reports in "sleeps" what it sees of the loop.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "worker/measured_loop.h"

typedef enum Sight
{
	SEE_LOCKS,	   /* a bit for each lock that it has taken */
	SEE_STRIDE,	   /* from the first lock to this one, over this one's number */
	SEE_LINES,	   /* how many further cache lines hold the counter's last value */
	SEE_COUNTER,   /* from the lock to its counter */
	SEE_BUSY_WORK, /* where in a cache line its code begins */
	SEE_STALLS,	   /* how many acquisitions had one */
	SEE_RUNS,	   /* how many this process has begun */
	SEE_NESTING	   /* nothing; it takes the lock again while releasing it */
} Sight;

static const Option SpyOptions[] = {
	{"see", 0, OPTION_WORD,
	 WORDS("locks", "stride", "lines", "counter", "busy_work", "stalls", "runs", "nesting"),
	 .description = "What to report"},
	{NULL},
};

#define LINES_LOOKED_AT 8

/* The measured loop, as src/worker/loop.c names it for this file. */
extern uint64 Lock_spy_loop(LoopState *loop, uint64 iters);

static void
SpyInit(void *state, const LockSet *set, int number)
{
	*(int *) state = number;
}

static int Runs;

static void
SpyPrepare(Waiter *me)
{
	Runs++;
}

static bool
SpyTry(Waiter *me, void *state)
{
	return true;
}

static void
SpyRelease(Waiter *me, void *state)
{
	LoopState *loop = (LoopState *) me;
	Sight sight = *(const Sight *) OptionsOf(me);
	int number = *(int *) state;

	if (sight == SEE_LOCKS)
		me->sleeps |= UINT64CONST(1) << number;
	else if (sight == SEE_STRIDE && number > 0)
		me->sleeps = ((char *) state - loop->locks->state) / number;
	else if (sight == SEE_LINES)
	{
		me->sleeps = 0;
		for (int i = 0; i < LINES_LOOKED_AT; i++)
			me->sleeps += loop->lines[i].word == *CounterOf(loop->locks, loop->stride) - 1;
	}
	else if (sight == SEE_COUNTER)
		me->sleeps = (volatile char *) CounterOf(loop->lock, loop->stride) - (char *) state;
	else if (sight == SEE_BUSY_WORK)
		me->sleeps = (uintptr_t) MultiplyChain % 64;
	else if (sight == SEE_STALLS)
		me->sleeps += loop->stalling;
	else if (sight == SEE_RUNS)
		me->sleeps = Runs;
	else if (sight == SEE_NESTING && me->scratch++ == 0)
		(void) Lock_spy_loop(loop, 1);
}

const LockType MyLock = {
	.protocol = {SpyTry, SpyTry, SpyRelease},
	.options = SpyOptions,
	.size = sizeof(int),
	.counts_sleeps = true,
	.init = SpyInit,
	.prepare = SpyPrepare,
};

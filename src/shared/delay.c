/*-------------------------------------------------------------------------
 *
 * delay.c
 *	  Delay instructions as locks use them: chosen by an option, and repeated.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "shared/delay.h"

StaticAssertDecl(sizeof(Delay) == sizeof(int), "the parser stores an enum as an int");

const char *const DelayNames[] = {"cpu", "none", "pause", "isb", "sb", "arm_yield", "wfe", NULL};

static pg_always_inline bool
RepeatConstantDelay(const Waiter *me, const volatile void *word, uint32 busy, uint32 count,
					Delay delay)
{
	for (; count > 0; count--)
	{
		/* The multiplication gives delay=none a length that alignment cannot change. */
		if (delay == DELAY_NONE)
			busy = (uint32) MultiplyOnce(busy);
		ExecuteDelay(delay, word, busy);
		if (MustStop(me))
			return false;
	}
	return true;
}

/*
 * Execute so many delays, as in ExecuteDelay().  Returns false if the run
 * stops first.  There is one copy of this loop, so that the code which is
 * timed to turn count=1us into a number is the code that a waiter then runs.
 */
pg_noinline bool
RepeatDelay(const Waiter *me, Delay delay, const volatile void *word, uint32 busy, uint32 count)
{
	return CALL_WITH_DELAY(delay, RepeatConstantDelay, me, word, busy, count);
}

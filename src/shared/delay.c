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
		/* An empty loop's speed would depend on its alignment, so delay=none multiplies. */
		if (delay == DELAY_NONE)
			busy = (uint32) MultiplyOnce(busy);
		ExecuteDelay(delay, word, busy);
		if (MustStop(me))
			return false;
	}
	return true;
}

/*
 * Call ExecuteDelay() "count" times.  Returns false if the run stops first.
 *
 * This function must not be inlined.  An option such as count=1us is converted to a
 * number by timing it, so waiters have to run the very same code.
 */
pg_noinline bool
RepeatDelay(const Waiter *me, Delay delay, const volatile void *word, uint32 busy, uint32 count)
{
	return CALL_WITH_DELAY(delay, RepeatConstantDelay, me, word, busy, count);
}

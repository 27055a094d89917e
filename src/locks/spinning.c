/*-------------------------------------------------------------------------
 *
 * spinning.c
 *	  How our own spinlocks give up the CPU.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sched.h>

#include "locks/spinning.h"
#include "port/sleep.h"

/* As in the server. */
#define MAX_SLEEP_US 1000000

/* Takes the length of this sleep, and returns that of the next. */
uint32
ParkWaiter(Waiter *me, uint32 sleep_us)
{
	const SpinOptions *options = OptionsOf(me);

	me->sleeps++;
	if (options->park == PARK_YIELD)
	{
		sched_yield();
		return sleep_us;
	}

	(void) SleepFor(sleep_us * NS_PER_USEC);
	sleep_us += RandomBelow(&me->prng, sleep_us + 1);
	return sleep_us > MAX_SLEEP_US ? options->first_sleep / NS_PER_USEC : sleep_us;
}

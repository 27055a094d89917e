/*-------------------------------------------------------------------------
 *
 * postgres.c
 *	  The server's spinlock, in a loop that counts and can be stopped.
 *
 * Every step is the server's own.  Only the loop around them is ours, because
 * s_lock() tells nobody how often it spun and has no way out.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "slock.h"

static pg_attribute_always_inline bool
PostgresWait(Waiter *me, void *state)
{
	volatile slock_t *lock = state;
	SpinDelayStatus status;

	init_local_spin_delay(&status);
	while (TAS_SPIN(lock))
	{
		if (MustStop(me))
			return false;
		me->spins++;
		perform_spin_delay(&status);

		/* Take the sleeps off its count, which would end in a PANIC. */
		if (unlikely(status.delays > 0))
		{
			me->sleeps += status.delays;
			status.delays = 0;
		}
	}
	finish_spin_delay(&status);
	return true;
}

DEFINE_HAMMER(PostgresHammer, SlockTry, PostgresWait, SlockRelease);

const LockType PostgresLock = {
	.hammer = PostgresHammer,
	.counts_spins = true,
	.counts_sleeps = true,
	.init = SlockInit,
};

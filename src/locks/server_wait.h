/*-------------------------------------------------------------------------
 *
 * server_wait.h
 *	  The loop of the server's s_lock(), in a form that counts and can be stopped.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SERVER_WAIT_H
#define SPINSTRESS_SERVER_WAIT_H

#include "shared/lock.h"

/* Count a failed try, and do what the server does after one. */
static pg_always_inline void
DelayAsServer(Waiter *me, SpinDelayStatus *status)
{
	me->spins++;
	WAIT_GOES_ON(me, false);
	perform_spin_delay(status);

	/* The server would PANIC once it had counted 1,000 sleeps, so we take over the count. */
	if (unlikely(status->delays > 0))
	{
		me->sleeps += status->delays;
		status->delays = 0;
	}
}

/* Try until it works.  Unless "adaptive", spins_per_delay stays as it is. */
static pg_always_inline bool
WaitAsServer(Waiter *me, void *state, AcquireFunction retry, bool adaptive)
{
	SpinDelayStatus status;

	init_local_spin_delay(&status);
	while (!retry(me, state))
	{
		if (MustStop(me))
			return false;
		DelayAsServer(me, &status);
	}

	if (adaptive)
		finish_spin_delay(&status);
	return true;
}

#endif /* SPINSTRESS_SERVER_WAIT_H */

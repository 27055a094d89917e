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

/* Count a failed attempt, and then delay or sleep as the server does. */
static pg_always_inline void
DelayAsServer(Waiter *me, SpinDelayStatus *status)
{
	me->spins++;
	WAIT_HOOK(me, false);
	perform_spin_delay(status);

	/* The server would PANIC after 1,000 sleeps, so move them to our own counter. */
	if (unlikely(status->delays > 0))
	{
		me->sleeps += status->delays;
		status->delays = 0;
	}
}

/* Retry until we have the lock or the run stops.  Only "adaptive" adjusts spins_per_delay. */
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

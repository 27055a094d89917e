/*-------------------------------------------------------------------------
 *
 * control.h
 *	  The controls, which exclude nobody, and differ in how they increment the counter.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CONTROL_H
#define SPINSTRESS_CONTROL_H

#include "shared/lock.h"

static pg_always_inline bool
Enter(Waiter *me, void *state)
{
	return true;
}

static pg_always_inline void
Leave(Waiter *me, void *state)
{
}

#define CONTROL(how) \
	{ \
		.protocol = {Enter, Enter, Leave}, .increment = (how), .size = 1, .is_control = true, \
		.counts_spins = true, .counts_sleeps = true \
	}

#endif /* SPINSTRESS_CONTROL_H */

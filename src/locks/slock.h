/*-------------------------------------------------------------------------
 *
 * slock.h
 *	  What the locks on a slock_t have in common.
 *
 * Ordering: the server's TAS is an acquire, and its S_UNLOCK a release.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SLOCK_H
#define SPINSTRESS_SLOCK_H

#include "hammer.h"

/* Other widths start as zeroes, but a free slock_t need not be zero. */
static inline void
SlockInit(void *state, int number, const Request *request)
{
	if (request->strategy.width == WIDTH_SLOCK)
		SpinLockInit((slock_t *) state);
}

static pg_attribute_always_inline bool
SlockTry(Waiter *me, void *state)
{
	return !TAS((volatile slock_t *) state);
}

static pg_attribute_always_inline void
SlockRelease(Waiter *me, void *state)
{
	S_UNLOCK((volatile slock_t *) state);
}

#endif /* SPINSTRESS_SLOCK_H */

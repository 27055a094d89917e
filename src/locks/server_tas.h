/*-------------------------------------------------------------------------
 *
 * server_tas.h
 *	  A first attempt and a release that use the server's private macros.
 *
 * Ordering: the server's TAS is an acquire, and its S_UNLOCK a release.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SERVER_TAS_H
#define SPINSTRESS_SERVER_TAS_H

#include "shared/lock.h"

static inline const char *
ServerTasUnavailable(const void *options)
{
	return HAVE_SERVER_TAS ? NULL :
							 "needs the server's TAS macro, which this build lacks; use s_lock";
}

static pg_always_inline bool
ServerTasTry(Waiter *me, void *state)
{
	return !SERVER_TAS((volatile slock_t *) state);
}

static pg_always_inline void
ServerTasRelease(Waiter *me, void *state)
{
	SERVER_UNLOCK((volatile slock_t *) state);
}

#endif /* SPINSTRESS_SERVER_TAS_H */

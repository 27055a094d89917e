/*-------------------------------------------------------------------------
 *
 * controls.c
 *	  Controls that are not locks.
 *
 * "atomic" adds to the counter with one fetch-add, which is the least that any
 * lock must pay, and "cas_add" does the same with a compare-and-swap loop.
 * "nolock" adds to it unguarded, to show that the check for lost updates works.
 *
 * Ordering: none.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "worker/hammer.h"

static pg_always_inline bool
Enter(Waiter *me, void *state)
{
	return true;
}

static pg_always_inline void
Leave(Waiter *me, void *state)
{
}

#define DEFINE_CONTROL(name, increment) \
	DEFINE_ANY_HAMMER(name##Hammer, Enter, Enter, Leave, Enter, Enter, Leave, increment); \
	const LockType name##Control = { \
		.hammer = name##Hammer, \
		.size = 1, \
		.is_control = true, \
		.counts_spins = true, \
		.counts_sleeps = true, \
	}

DEFINE_CONTROL(Atomic, INCREMENT_FETCH_ADD);
DEFINE_CONTROL(CasAdd, INCREMENT_CAS);
DEFINE_CONTROL(NoLock, INCREMENT_PLAIN);

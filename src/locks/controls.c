/*-------------------------------------------------------------------------
 *
 * controls.c
 *	  Two controls that are not locks.
 *
 * "atomic" adds to the counter with one fetch-add, which is the least that any
 * lock must pay.  "nolock" adds to it unguarded, to show that the check for
 * lost updates works.
 *
 * Ordering: none.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "hammer.h"

static pg_attribute_always_inline bool
Enter(Waiter *me, void *state)
{
	return true;
}

static pg_attribute_always_inline void
Leave(Waiter *me, void *state)
{
}

DEFINE_HAMMER_EXTENDED(AtomicHammer, Enter, Enter, Leave, true);
DEFINE_HAMMER(NoLockHammer, Enter, Enter, Leave);

const LockType AtomicControl = {
	.hammer = AtomicHammer,
	.counts_spins = true,
	.counts_sleeps = true,
};

const LockType NoLockControl = {
	.hammer = NoLockHammer,
	.counts_spins = true,
	.counts_sleeps = true,
};

/*-------------------------------------------------------------------------
 *
 * cas.c
 *	  A spinlock that is taken by compare-and-swap.
 *
 * It differs from "ttas width=4" in the atomic instruction alone.
 *
 * Ordering: the swap that wins is an acquire, and the store of zero a release.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/spinning.h"

static const Option CasOptionTable[] = {SPINNING_OPTIONS, {NULL}};

static pg_always_inline bool
CasTry(Waiter *me, void *state)
{
	uint32 expected = 0;

	return __atomic_compare_exchange_n((uint32 *) state, &expected, 1, false, __ATOMIC_ACQUIRE,
									   __ATOMIC_RELAXED);
}

static pg_always_inline bool
CasRetry(Waiter *me, void *state)
{
	return __atomic_load_n((uint32 *) state, __ATOMIC_RELAXED) == 0 && CasTry(me, state);
}

static pg_always_inline void
CasRelease(Waiter *me, void *state)
{
	__atomic_store_n((uint32 *) state, 0, __ATOMIC_RELEASE);
}

DEFINE_SPINNING_WAIT(CasWait, CasRetry);

const LockType MyLock = {
	.protocol = {CasTry, CasWait, CasRelease},
	.options = CasOptionTable,
	.size = sizeof(uint32),
	.counts_spins = true,
	.counts_sleeps = true,
};

/*-------------------------------------------------------------------------
 *
 * rw_spin.h
 *	  The code that the two reader-writer spinlocks have in common.
 *
 * The lock word holds the number of readers, and a bit for a writer.  A writer sets
 * the bit with a compare-and-swap when the word is zero.  So, as with an LWLock, a
 * steady stream of readers can starve it.
 *
 * In rw_add, a reader may briefly increment the count even while a writer holds the
 * lock.  So a writer cannot release by storing zero, and subtracts its bit instead.
 * It does the same in rw_cas, so that the two locks differ only in how a reader
 * acquires.
 *
 * Ordering: the writer's compare-and-swap is an acquire, and the subtraction by which
 * a reader or a writer leaves is a release.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_RW_SPIN_H
#define SPINSTRESS_RW_SPIN_H

#include "locks/spinning.h"

#define WRITER 0x80000000U

static const Option RwSpinOptionTable[] = {SPINNING_OPTIONS, {NULL}};

static pg_always_inline uint32
Peek(void *state)
{
	return __atomic_load_n((uint32 *) state, __ATOMIC_RELAXED);
}

static pg_always_inline bool
WriterTry(Waiter *me, void *state)
{
	uint32 expected = 0;

	return __atomic_compare_exchange_n((uint32 *) state, &expected, WRITER, false, __ATOMIC_ACQUIRE,
									   __ATOMIC_RELAXED);
}

static pg_always_inline bool
WriterRetry(Waiter *me, void *state)
{
	return Peek(state) == 0 && WriterTry(me, state);
}

static pg_always_inline void
WriterRelease(Waiter *me, void *state)
{
	__atomic_fetch_sub((uint32 *) state, WRITER, __ATOMIC_RELEASE);
}

static pg_always_inline void
ReaderRelease(Waiter *me, void *state)
{
	__atomic_fetch_sub((uint32 *) state, 1, __ATOMIC_RELEASE);
}

DEFINE_SPINNING_WAIT(WriterWait, WriterRetry);

#endif /* SPINSTRESS_RW_SPIN_H */

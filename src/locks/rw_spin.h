/*-------------------------------------------------------------------------
 *
 * rw_spin.h
 *	  What the two reader-writer spinlocks share: all but the readers' way in.
 *
 * The word holds the number of readers, and a bit for a writer.  A writer swaps
 * the bit in when the word is zero, so as with an LWLock, a steady stream of
 * readers keeps it out.
 *
 * A reader of rw_add may be passing through at any time, so a writer has to
 * leave by subtracting its bit.  It does so in rw_cas too, to leave the readers'
 * way in as the only difference.
 *
 * Ordering: the swap that gets in is an acquire, and the subtraction that leaves
 * a release.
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

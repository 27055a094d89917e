/*-------------------------------------------------------------------------
 *
 * rw_add.c
 *	  A reader-writer spinlock whose readers enter by fetch-add.
 *
 * A reader adds one to the count, which cannot fail, and takes it back if a
 * writer was in.
 *
 * Ordering: the addition is an acquire.  Taking it back needs none.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/rw_spin.h"

static pg_always_inline bool
AddReaderTry(Waiter *me, void *state)
{
	if (likely(!(__atomic_fetch_add((uint32 *) state, 1, __ATOMIC_ACQUIRE) & WRITER)))
		return true;
	__atomic_fetch_sub((uint32 *) state, 1, __ATOMIC_RELAXED);
	return false;
}

static pg_always_inline bool
AddReaderRetry(Waiter *me, void *state)
{
	return !(Peek(state) & WRITER) && AddReaderTry(me, state);
}

DEFINE_WAIT_BEHIND(AddReaderWait, AddReaderRetry, WRITER);

const LockType MyLock = {
	.protocol = {WriterTry, WriterWait, WriterRelease},
	.read_protocol = {AddReaderTry, AddReaderWait, ReaderRelease},
	.options = RwSpinOptionTable,
	.size = sizeof(uint32),
	.has_shared_mode = true,
	.counts_spins = true,
	.counts_sleeps = true,
};

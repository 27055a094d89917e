/*-------------------------------------------------------------------------
 *
 * rw_add.c
 *	  A reader-writer spinlock whose readers enter by fetch-add.
 *
 * A reader increments the count of readers, which never has to be retried.  If the old
 * value shows that a writer holds the lock, the reader decrements the count again and
 * waits.
 *
 * Ordering: the increment is an acquire.  Undoing it needs no ordering.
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

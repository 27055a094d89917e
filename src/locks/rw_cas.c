/*-------------------------------------------------------------------------
 *
 * rw_cas.c
 *	  A reader-writer spinlock whose readers enter by compare-and-swap.
 *
 * A reader swaps in a count that is one higher, and starts again if another
 * reader got there first.
 *
 * Ordering: the swap that gets in is an acquire.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/rw_spin.h"

/* A swap that only another reader has spoilt is a spin, but not a wait. */
static pg_always_inline bool
CasReaderTry(Waiter *me, void *state)
{
	uint32 seen = Peek(state);

	while (!(seen & WRITER))
	{
		if (__atomic_compare_exchange_n((uint32 *) state, &seen, seen + 1, false, __ATOMIC_ACQUIRE,
										__ATOMIC_RELAXED))
			return true;
		me->spins += !(seen & WRITER);
	}
	return false;
}

DEFINE_WAIT_BEHIND(CasReaderWait, CasReaderTry, WRITER);

const LockType MyLock = {
	.protocol = {WriterTry, WriterWait, WriterRelease},
	.read_protocol = {CasReaderTry, CasReaderWait, ReaderRelease},
	.options = RwSpinOptionTable,
	.size = sizeof(uint32),
	.has_shared_mode = true,
	.counts_spins = true,
	.counts_sleeps = true,
};

/*-------------------------------------------------------------------------
 *
 * rw_cas.c
 *	  A reader-writer spinlock whose readers enter by compare-and-swap.
 *
 * A reader increments the count of readers with a compare-and-swap, and retries if
 * another reader has changed the count meanwhile.
 *
 * Ordering: the successful compare-and-swap is an acquire.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/rw_spin.h"

/* A failure that was caused by another reader counts as a spin, but not as a wait. */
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

/*-------------------------------------------------------------------------
 *
 * rw_spin.c
 *	  A reader-writer spinlock, with two ways in for readers.
 *
 * The word holds the number of readers, and a bit for a writer.  A writer swaps
 * the bit in when the word is zero, so as with an LWLock, a steady stream of
 * readers keeps it out.
 *
 * In rw_cas, a reader swaps in a count that is one higher, and starts again if
 * another reader got there first.  In rw_add it adds one unconditionally, which
 * cannot fail, and takes it back if a writer was in.  Such a reader may be
 * passing through at any time, so a writer has to leave by subtracting its bit.
 * It does so in both, to leave the readers' way in as the only difference.
 *
 * Ordering: the swap or addition that gets in is an acquire, and the
 * subtraction that leaves a release.  Taking back an addition needs none.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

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

	return __atomic_compare_exchange_n((uint32 *) state, &expected, WRITER, false,
									   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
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

/* A swap that only another reader has spoilt is a spin, but not a wait. */
static pg_always_inline bool
CasReaderTry(Waiter *me, void *state)
{
	uint32 seen = Peek(state);

	while (!(seen & WRITER))
	{
		if (__atomic_compare_exchange_n((uint32 *) state, &seen, seen + 1, false,
										__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return true;
		me->spins += !(seen & WRITER);
	}
	return false;
}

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

static pg_always_inline void
ReaderRelease(Waiter *me, void *state)
{
	__atomic_fetch_sub((uint32 *) state, 1, __ATOMIC_RELEASE);
}

DEFINE_SPINNING_WAIT(WriterWait, WriterRetry);
DEFINE_SPINNING_WAIT(CasReaderWait, CasReaderTry);
DEFINE_SPINNING_WAIT(AddReaderWait, AddReaderRetry);

DEFINE_SHARED_HAMMER(RwCasHammer, WriterTry, WriterWait, WriterRelease,
					 CasReaderTry, CasReaderWait, ReaderRelease);
DEFINE_SHARED_HAMMER(RwAddHammer, WriterTry, WriterWait, WriterRelease,
					 AddReaderTry, AddReaderWait, ReaderRelease);

#define RW_SPIN_TYPE(function) \
	{ \
		.hammer = (function), .options = RwSpinOptionTable, .size = sizeof(uint32), \
		.has_shared_mode = true, .counts_spins = true, .counts_sleeps = true \
	}

const LockType RwCasLock = RW_SPIN_TYPE(RwCasHammer);
const LockType RwAddLock = RW_SPIN_TYPE(RwAddHammer);

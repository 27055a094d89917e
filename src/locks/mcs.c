/*-------------------------------------------------------------------------
 *
 * mcs.c
 *	  The queue lock of Mellor-Crummey and Scott.
 *
 * Each worker has a queue node in a cache line of its own.  A node is identified by
 * its worker's index plus 1, so that 0 can mean none.  The lock word holds the tail of
 * the queue, whose head is the holder.
 *
 * To acquire the lock, a worker exchanges its own node into the tail.  If the queue
 * was empty, it has the lock.  Otherwise it stores its node in its predecessor's
 * "next", and polls its own "waiting" flag.  To release the lock, the holder clears
 * its successor's flag, or resets the tail to 0 if there is no successor.
 *
 * There is a window between a successor's exchange and its store to "next".  A holder
 * that releases the lock in that window finds no link, but also fails to reset the
 * tail.  It must then wait for the link to appear.
 *
 * With park=yield or park=sleep, both kinds of wait give up the CPU after "spins" polls.
 * The wait for the link needs that too, since the successor may have been preempted
 * within the window.  A release does not wake a waiter that sleeps.
 *
 * Ordering: the exchange on the tail is an acquire, in case the queue was empty.  It
 * is also a release, so that our node is reset before a successor writes to it.
 * Storing the link is a release and reading it is an acquire, so that "waiting" is set
 * before it is cleared.  Clearing the flag or resetting the tail is a release, and the
 * load that sees the cleared flag is an acquire.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/spinning.h"

static const Option McsOptionTable[] = {QUEUE_OPTIONS, {NULL}};

typedef struct McsNode
{
	uint32 waiting;
	uint32 next;
} McsNode;

static pg_always_inline McsNode *
NodeNamed(const Waiter *me, uint32 name)
{
	return (McsNode *) &me->nodes[name - 1];
}

static pg_always_inline bool
McsTry(Waiter *me, void *tail)
{
	uint32 name = me->index + 1;
	McsNode *node = NodeNamed(me, name);
	uint32 predecessor;

	node->waiting = true;
	node->next = 0;
	predecessor = __atomic_exchange_n((uint32 *) tail, name, __ATOMIC_ACQ_REL);
	if (likely(predecessor == 0))
		return true;

	/* Link at once: the predecessor cannot release until we have. */
	__atomic_store_n(&NodeNamed(me, predecessor)->next, name, __ATOMIC_RELEASE);
	return false;
}

/* Wait for a word to change.  Returns false if the run stops first. */
static pg_always_inline bool
AwaitChange(Waiter *me, const uint32 *word, uint32 from, uint64 *spins, Delay delay)
{
	SpinState spin = BeginSpinning(me);

	while (__atomic_load_n(word, __ATOMIC_ACQUIRE) == from)
	{
		if (MustStop(me))
			return false;
		(*spins)++;
		ExecuteDelay(delay, word, from);
		ParkIfDue(me, &spin);
	}
	return true;
}

static pg_always_inline bool
McsWait(Waiter *me, void *tail)
{
	const SpinOptions *options = OptionsOf(me);
	McsNode *node = NodeNamed(me, me->index + 1);

	return CALL_WITH_DELAY(options->delay, AwaitChange, me, &node->waiting, true, &me->spins);
}

/*
 * Wait for a successor that has exchanged the tail, but has not yet stored its link.
 * Returns that successor, or 0 if the run stops first.
 */
static pg_noinline uint32
McsAwaitLink(Waiter *me, McsNode *node)
{
	const SpinOptions *options = OptionsOf(me);
	uint64 uncounted = 0; /* these are not attempts to get the lock */

	if (!CALL_WITH_DELAY(options->delay, AwaitChange, me, &node->next, 0, &uncounted))
		return 0;
	return node->next;
}

static pg_always_inline void
McsRelease(Waiter *me, void *tail)
{
	uint32 name = me->index + 1;
	McsNode *node = NodeNamed(me, name);
	uint32 successor = __atomic_load_n(&node->next, __ATOMIC_ACQUIRE);

	if (successor == 0)
	{
		if (likely(__atomic_compare_exchange_n((uint32 *) tail, &name, 0, false, __ATOMIC_RELEASE,
											   __ATOMIC_RELAXED)))
			return;
		successor = McsAwaitLink(me, node);
		if (successor == 0)
			return;
	}
	__atomic_store_n(&NodeNamed(me, successor)->waiting, false, __ATOMIC_RELEASE);
}

const LockType MyLock = {
	.protocol = {McsTry, McsWait, McsRelease},
	.options = McsOptionTable,
	.size = sizeof(uint32),
	.counts_spins = true,
	.counts_sleeps = true,
	.first_come_first_served = true,
};

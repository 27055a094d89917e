/*-------------------------------------------------------------------------
 *
 * mcs.c
 *	  The queue lock of Mellor-Crummey and Scott.
 *
 * The lock word names the last in the queue.  A newcomer puts itself there,
 * links itself behind its predecessor, and watches its own node until the
 * predecessor hands over.  Nodes are named by index + 1, and 0 is nobody.
 *
 * Ordering: the exchange on the tail is an acquire, for when the queue was
 * empty, and a release, so that our node is reset before a successor writes to
 * it.  Linking is a release and reading the link an acquire, so that "waiting"
 * is set before it is cleared.  Handing over, or emptying the queue, is a
 * release, and the load that sees the hand-over an acquire.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "shared/delay.h"

/* The options are one Delay. */
static const Option McsOptionTable[] = {DELAY_OPTION(0), {NULL}};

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
	while (__atomic_load_n(word, __ATOMIC_ACQUIRE) == from)
	{
		if (MustStop(me))
			return false;
		(*spins)++;
		ExecuteDelay(delay, word, from);
	}
	return true;
}

static pg_always_inline bool
McsWait(Waiter *me, void *tail)
{
	return CALL_WITH_DELAY(*(const Delay *) OptionsOf(me), AwaitChange, me,
						   &NodeNamed(me, me->index + 1)->waiting, true, &me->spins);
}

/* A successor has joined the queue, but has yet to say who it is. */
static pg_noinline bool
McsAwaitLink(Waiter *me, McsNode *node)
{
	uint64 uncounted = 0; /* these are not tries for the lock */

	return CALL_WITH_DELAY(*(const Delay *) OptionsOf(me), AwaitChange, me, &node->next, 0,
						   &uncounted);
}

static pg_always_inline void
McsRelease(Waiter *me, void *tail)
{
	uint32 name = me->index + 1;
	McsNode *node = NodeNamed(me, name);

	if (__atomic_load_n(&node->next, __ATOMIC_ACQUIRE) == 0)
	{
		if (likely(__atomic_compare_exchange_n((uint32 *) tail, &name, 0, false, __ATOMIC_RELEASE,
											   __ATOMIC_RELAXED)))
			return;
		if (!McsAwaitLink(me, node))
			return;
	}
	__atomic_store_n(&NodeNamed(me, node->next)->waiting, false, __ATOMIC_RELEASE);
}

const LockType MyLock = {
	.protocol = {McsTry, McsWait, McsRelease},
	.options = McsOptionTable,
	.size = sizeof(uint32),
	.counts_spins = true,
	.counts_sleeps = true,
	.first_come_first_served = true,
};

/*-------------------------------------------------------------------------
 *
 * handoff.c
 *	  A spinlock that sleeps until woken, and hands over to a waiter that is overdue.
 *
 * It is taken by one compare-and-swap and released by plain stores, so that it
 * costs what the server's spinlock does when nobody waits.  A newcomer takes it
 * if it is free, whoever else is waiting.  Each release counts a turn, and a
 * waiter decides what to do from how that count moves between its looks:
 *
 * - While turns go by faster than it looks, someone is taking the lock again
 *   and again, and each look would only take the cache line from them.  The
 *   waiter looks less and less often, up to "backoff".
 * - Once it has waited for "patience", it becomes the heir, and looks as often as
 *   it can.  The next release then leaves the lock HANDED and not FREE, and only a
 *   waiter that was overdue by then takes that.
 * - There is one heir, or a crowd of overdue waiters would fight over the cache line
 *   as they do with a plain spinlock.  The others look less and less often.  So that
 *   they do not starve, one that has waited far longer than the heir takes its place.
 *   Any of them may take a lock that it happens to find HANDED, since the heir may
 *   have lost its CPU.
 * - If no turn has gone by for "doze", the holder is stalled or has long work,
 *   and the waiter sleeps on a futex.  If instead it finds the lock HANDED for
 *   long, whoever asked for it is not running, and it takes the lock.  So,
 *   unlike a queue lock, this one never waits long for a descheduled process.
 *
 * Ordering: the swap that takes the word is an acquire, and the store that gives
 * it up a release.  Everything else is a hint.  Nothing orders that store before
 * the load of the sleepers' flag, so a release may miss a waiter that is just
 * going to sleep.  The waiter has then to reach the kernel before the store is
 * visible, which is rare, and its sleep has a timeout for that case.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "port/futex_calls.h"
#include "shared/delay.h"

#define FREE 0
#define HELD 1
#define HANDED 2

#define MISSED_WAKEUP_TIMEOUT (10 * NS_PER_MSEC)

/* With this many turns in the shortest gap, the lock is being taken back to back. */
#define BUSY_TURNS 2

/* Waiters behind the heir have gaps from "backoff" up to this many times that. */
#define CROWD_BACKOFF 16

/* Waking a sleeper that was handed the lock may take several times "doze". */
#define COLLECTION_DOZES 8

/* Each that is woken wakes the next ones, and with one at a time, CPUs would stand idle. */
#define WOKEN_AT_ONCE 2

#define PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define POKE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)

typedef struct Handoff
{
	uint32 word;
	uint16 turns;
	uint8 heir;	   /* its seniority; 0 if there is none */
	bool sleepers; /* there may be some, and none has been woken */
} Handoff;

typedef struct HandoffOptions
{
	Delay delay;
	DelayCount count;
	DelayCount backoff;
	DelayCount patience;
	DelayCount doze;
} HandoffOptions;

ASSERT_OPTIONS_FIT(HandoffOptions);

static const Option HandoffOptionTable[] = {
	DELAY_OPTION(offsetof(HandoffOptions, delay)),
	{"count", offsetof(HandoffOptions, count), OPTION_DELAYS, .min = 1, .max = 65536,
	 .initial_ns = 50,
	 .description = "Shortest gap between two looks at the lock, in delays or as a time"},
	{"backoff", offsetof(HandoffOptions, backoff), OPTION_DELAYS, .min = 1, .max = 65536,
	 .initial_ns = 4000,
	 .description = "Longest gap between two looks at a lock that is taken again and again"},
	{"patience", offsetof(HandoffOptions, patience), OPTION_DELAYS, .min = 1, .max = 65536,
	 .initial_ns = 10000,
	 .description = "How long a waiter spins before it asks to be handed the lock"},
	{"doze", offsetof(HandoffOptions, doze), OPTION_DELAYS, .min = 1, .max = 65536,
	 .initial_ns = 15000,
	 .description = "How long the lock must stand still before a waiter sleeps"},
	{NULL},
};

static pg_always_inline bool
TakeFrom(Handoff *lock, uint32 expected)
{
	return __atomic_compare_exchange_n(&lock->word, &expected, HELD, false, __ATOMIC_ACQUIRE,
									   __ATOMIC_RELAXED);
}

static pg_always_inline bool
HandoffTry(Waiter *me, void *state)
{
	return TakeFrom(state, FREE);
}

/*
 * Be the heir, unless another has as good a right.  "claim" is what the last call
 * returned: the seniority under which we are the heir, or 0 if we are not.
 */
static uint8
ClaimLock(Handoff *lock, uint8 claim, int64 waited)
{
	uint8 seniority = 1 + pg_leftmost_one_pos64(waited | 1);
	uint8 heir = PEEK(lock->heir);

	if (heir >= seniority)
		return heir == claim ? claim : 0;
	POKE(lock->heir, seniority);
	return seniority;
}

/*
 * Sleep until a release.  A waiter that is asleep cannot take the lock soon,
 * so before its first sleep it withdraws the request for it.  If it is then woken
 * only to find the lock taken again, the request stands.
 */
static void
Doze(Waiter *me, Handoff *lock, bool first)
{
	struct timespec timeout = NsTimespec(MISSED_WAKEUP_TIMEOUT);

	POKE(lock->heir, first ? 0 : Max(PEEK(lock->heir), 1));
	__atomic_store_n(&lock->sleepers, true, __ATOMIC_SEQ_CST);
	me->sleeps += FutexWait(&lock->word, HELD, &timeout);
}

/* me->scratch carries the gap between looks from one wait to the next. */
static pg_noinline bool
HandoffWait(Waiter *me, void *state)
{
	const HandoffOptions *options = OptionsOf(me);
	Handoff *lock = state;
	uint32 shortest = options->count.number;
	uint32 longest = Max((uint32) options->backoff.number, shortest);
	uint32 gap = Max(me->scratch, shortest);
	uint32 crowd_gap = longest;
	uint16 seen = PEEK(lock->turns);
	uint32 word = HELD;
	int64 waited = 0; /* these two are in delays */
	int64 still = 0;
	uint8 claim = 0;
	bool slept = false;
	bool entitled = false; /* we were overdue before the latest release */

	for (;;)
	{
		bool overdue = waited >= options->patience.number || slept;
		uint32 delays = overdue ? shortest : gap;
		uint16 turns;
		bool stuck;
		bool abandoned;

		if (overdue && (claim = ClaimLock(lock, claim, waited)) == 0)
		{
			/* Of waiters that kept in step, only one would get its turn each time. */
			delays = crowd_gap - RandomBelow(&me->prng, crowd_gap / 2 + 1);
			crowd_gap = Min(2 * crowd_gap, CROWD_BACKOFF * longest);
		}
		if (!RepeatDelay(me, options->delay, &lock->word, word, delays))
			return false;

		turns = PEEK(lock->turns) - seen;
		seen += turns;
		entitled |= overdue && turns > 0;
		waited += delays;
		still = turns > 0 ? 0 : still + delays;
		stuck = still >= options->doze.number;
		abandoned = still >= COLLECTION_DOZES * (int64) options->doze.number;
		if (!overdue)
			gap = turns >= BUSY_TURNS * (gap / shortest) ? Min(4 * gap, longest) :
														   Max(gap / 4, shortest);

		word = PEEK(lock->word);
		if ((word == FREE || (word == HANDED && (entitled || abandoned))) && TakeFrom(lock, word))
			break;
		me->spins++;

		if (stuck && word == HELD)
		{
			Doze(me, lock, !slept);
			slept = true;
			crowd_gap = shortest;
			still = 0;
		}
	}

	/* The place is free for whichever overdue waiter looks next. */
	if (word == HANDED || waited >= options->patience.number)
		POKE(lock->heir, 0);

	/* Whoever woke us cleared the flag, but others may still be asleep. */
	if (slept)
		POKE(lock->sleepers, true);

	me->scratch = gap;
	return true;
}

static pg_noinline void
WakeSleepers(Handoff *lock)
{
	if (__atomic_exchange_n(&lock->sleepers, false, __ATOMIC_RELAXED))
		FutexWake(&lock->word, WOKEN_AT_ONCE);
}

static pg_always_inline void
HandoffRelease(Waiter *me, void *state)
{
	Handoff *lock = state;

	POKE(lock->turns, PEEK(lock->turns) + 1);
	__atomic_store_n(&lock->word, unlikely(PEEK(lock->heir)) ? HANDED : FREE, __ATOMIC_RELEASE);
	pg_compiler_barrier();
	if (unlikely(PEEK(lock->sleepers)))
		WakeSleepers(lock);
}

const LockType MyLock = {
	.protocol = {HandoffTry, HandoffWait, HandoffRelease},
	.options = HandoffOptionTable,
	.size = sizeof(Handoff),
	.counts_spins = true,
	.counts_sleeps = true,
	.unavailable = FutexUnavailable,
};

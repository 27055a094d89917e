/*-------------------------------------------------------------------------
 *
 * handoff.c
 *	  A spinlock whose waiters can sleep, and can ask to be handed the lock.
 *
 * The lock is taken by one compare-and-swap and released by plain stores, so without
 * contention it costs the same as the server's spinlock.  A new arrival takes the lock
 * if it is FREE, even if others are waiting.  Each release increments a counter.  A
 * waiter polls the lock, and decides what to do from how that counter has changed
 * since its last poll:
 *
 * - If there were several releases between two polls, another process is taking the
 *   lock again and again, and each poll only takes the cache line away from it.  The
 *   waiter then polls less and less often, up to the interval "backoff".
 *
 * - A waiter that has waited longer than "patience" is overdue.  It requests a
 *   hand-over, and polls as often as it can.  The next release then sets the word to
 *   HANDED instead of FREE, and only a waiter that was overdue before that release may
 *   take it.
 *
 * - Only one waiter is the requester at a time, since many overdue waiters would
 *   otherwise fight over the cache line as with a plain spinlock.  The others poll
 *   less and less often.  So that they do not starve, one that has waited far longer
 *   than the requester replaces it.  Any of them may take a lock that it finds HANDED,
 *   since the requester may have been preempted.
 *
 * - If there has been no release for the time "doze", the holder has been preempted or
 *   has much to do, so the waiter sleeps on a futex.  If instead the lock stays HANDED
 *   for long, the requester is not running, and the waiter takes the lock.  So, unlike
 *   a queue lock, this one never waits long for a preempted waiter.
 *
 * Ordering: the compare-and-swap that takes the lock is an acquire, and the store that
 * releases it is a release.  All other fields are only hints.
 *
 * There is a race between a release and a waiter that is about to sleep.  Nothing
 * orders the release's store to the word before its load of "sleepers", so it may miss
 * the waiter's flag.  If the waiter also reaches the kernel before that store becomes
 * visible, it sleeps on a free lock.  This is rare, and the sleep has a timeout to
 * recover from it.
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

/* With this many releases per shortest gap, the lock is being taken back to back. */
#define BUSY_RELEASES 2

/* After each poll, the gap grows or shrinks by this factor. */
#define GAP_FACTOR 4

/* Overdue waiters other than the requester poll at gaps of up to this many times "backoff". */
#define MAX_OVERDUE_BACKOFF 16

/* A HANDED lock counts as abandoned after this many times "doze", which allows for a wake-up. */
#define ABANDONED_FACTOR 8

/* A release wakes this many sleepers.  With only one at a time, CPUs would be left idle. */
#define WOKEN_AT_ONCE 2

#define PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define POKE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)

typedef struct Handoff
{
	uint32 word;
	uint16 releases;
	uint8 requester; /* the requester's seniority, or 0 if there is none */
	bool sleepers;	 /* there may be some, and none has been woken */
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
	 .description =
		 "Shortest gap between two polls of the lock, as a number of delays or as a time"},
	{"backoff", offsetof(HandoffOptions, backoff), OPTION_DELAYS, .min = 1, .max = 65536,
	 .initial_ns = 4000,
	 .description = "Longest gap between two polls of a lock that is taken again and again"},
	{"patience", offsetof(HandoffOptions, patience), OPTION_DELAYS, .min = 1, .max = 65536,
	 .initial_ns = 10000,
	 .description = "How long a waiter spins before it asks to be handed the lock"},
	{"doze", offsetof(HandoffOptions, doze), OPTION_DELAYS, .min = 1, .max = 65536,
	 .initial_ns = 15000,
	 .description = "How long the lock must go without a release before a waiter sleeps"},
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
 * Become the requester, unless another waiter has at least our seniority, which is the
 * logarithm of the time waited.  Returns our seniority if we are now the requester,
 * and otherwise 0.  "claim" is what the previous call returned.
 */
static uint8
RequestHandOver(Handoff *lock, uint8 claim, int64 waited)
{
	uint8 seniority = 1 + pg_leftmost_one_pos64(waited | 1);
	uint8 requester = PEEK(lock->requester);

	if (requester >= seniority)
		return requester == claim ? claim : 0;
	POKE(lock->requester, seniority);
	return seniority;
}

/*
 * Sleep until a release.  A sleeping waiter cannot take the lock quickly, so before
 * its first sleep it withdraws any request for a hand-over.  If it is woken and finds
 * that the lock has been taken again, it leaves a request in place during its later
 * sleeps.
 */
static void
SleepUntilRelease(Waiter *me, Handoff *lock, bool first)
{
	struct timespec timeout = NsTimespec(MISSED_WAKEUP_TIMEOUT);

	POKE(lock->requester, first ? 0 : Max(PEEK(lock->requester), 1));
	__atomic_store_n(&lock->sleepers, true, __ATOMIC_SEQ_CST);
	me->sleeps += FutexWait(&lock->word, HELD, &timeout);
}

/* Wait for the lock.  me->scratch keeps the gap between polls from one wait to the next. */
static pg_noinline bool
HandoffWait(Waiter *me, void *state)
{
	const HandoffOptions *options = OptionsOf(me);
	Handoff *lock = state;
	uint32 shortest = options->count.number;
	uint32 longest = Max((uint32) options->backoff.number, shortest);
	uint32 gap = Max(me->scratch, shortest);
	uint32 overdue_gap = longest;
	uint16 seen = PEEK(lock->releases);
	uint32 word = HELD;
	int64 waited = 0; /* this and the next are counted in delays */
	int64 since_release = 0;
	uint8 claim = 0;
	bool slept = false;
	bool entitled = false; /* we were overdue before the latest release */

	for (;;)
	{
		bool overdue = waited >= options->patience.number || slept;
		uint32 delays = overdue ? shortest : gap;
		uint16 releases;
		bool stuck;
		bool abandoned;
		bool may_take;

		if (overdue)
			claim = RequestHandOver(lock, claim, waited);
		if (overdue && claim == 0)
		{
			/* Add jitter, or waiters that poll in step would always lose to the same one. */
			delays = overdue_gap - RandomBelow(&me->prng, overdue_gap / 2 + 1);
			overdue_gap = Min(2 * overdue_gap, MAX_OVERDUE_BACKOFF * longest);
		}
		if (!RepeatDelay(me, options->delay, &lock->word, word, delays))
			return false;

		/* See what has happened during the delay. */
		releases = PEEK(lock->releases) - seen;
		seen += releases;
		entitled |= overdue && releases > 0;
		waited += delays;
		since_release = releases > 0 ? 0 : since_release + delays;
		stuck = since_release >= options->doze.number;
		abandoned = since_release >= ABANDONED_FACTOR * (int64) options->doze.number;
		if (!overdue)
		{
			if (releases >= BUSY_RELEASES * (gap / shortest))
				gap = Min(GAP_FACTOR * gap, longest);
			else
				gap = Max(gap / GAP_FACTOR, shortest);
		}

		word = PEEK(lock->word);
		may_take = word == FREE || (word == HANDED && (entitled || abandoned));
		if (may_take && TakeFrom(lock, word))
			break;
		me->spins++;

		if (stuck && word == HELD)
		{
			SleepUntilRelease(me, lock, !slept);
			slept = true;
			overdue_gap = shortest;
			since_release = 0;
		}
	}

	/* Clear the request, so that the next overdue waiter to poll can make its own. */
	if (word == HANDED || waited >= options->patience.number)
		POKE(lock->requester, 0);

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

	POKE(lock->releases, PEEK(lock->releases) + 1);
	__atomic_store_n(&lock->word, unlikely(PEEK(lock->requester)) ? HANDED : FREE,
					 __ATOMIC_RELEASE);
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

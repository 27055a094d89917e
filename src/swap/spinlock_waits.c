/*-------------------------------------------------------------------------
 *
 * spinlock_waits.c
 *	  Our replacements for s_lock() and perform_spin_delay(), which wait by a strategy.
 *
 * A spinlock's fast path and its release are inlined all over the server, and stay as they are.
 * Only if the fast path fails does a process come here, and then it waits as one of the
 * microbenchmark's locks does.
 *
 * Buffer headers and the wait lists of LWLocks have loops of their own, which call
 * perform_spin_delay() after each failed attempt, and finish_spin_delay() at the end.  Those loops
 * still make the attempts, and the strategy decides only how they pause and when they sleep.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/spin.h"

/*
 * Reading the clock prolongs a wait and the hold that follows it.  A wait that sleeps, or has had
 * LONG_WAIT_TRIES failed attempts, is slow anyway, so it is timed from then on.  The server's own
 * strategy never sleeps any sooner.  The part before that is timed in only one of every
 * WAITS_PER_SAMPLE waits.
 */
#define LONG_WAIT_TRIES 10
#define WAITS_PER_SAMPLE 61

static uint64 LongAtSpins; /* the count of spins at which this wait counts as long */
static void BeginLongWait(void);

#define WAIT_HOOK(me, parking) \
	(unlikely((parking) || (me)->spins == LongAtSpins) ? BeginLongWait() : (void) 0)

/* The server's original functions. */
static void (*ServerDelay)(SpinDelayStatus *status);
static void (*ServerFinish)(SpinDelayStatus *status);

#define MyLock TtasLock
#include "locks/ttas.c" /* NOLINT(bugprone-suspicious-include) */
#undef MyLock

#define MyLock PostgresLock
#define perform_spin_delay ServerDelay
#define finish_spin_delay ServerFinish
extern const LockType MyLock;
#include "locks/postgres.c" /* NOLINT(bugprone-suspicious-include) */
#undef perform_spin_delay
#undef finish_spin_delay

#include "shared/delay_times.h"
#include "swap/control_block.h"
#include "swap/code.h"

/* The cost of reading the clock.  We subtract it, since many waits are hardly longer. */
static int64 ClockCost;

/* These describe the strategy that this process has last read. */
static AcquireFunction TtasWait; /* NULL for postgres */
static int FixedSpins;			 /* N of "postgres spins=N"; 0 for the server's own strategy */
static int TriesUntilLong;

/* When the current wait began, and when it became a long one; 0 where that was not timed. */
static int64 SampledSince;
static int64 LongSince;
static int UntilSample = WAITS_PER_SAMPLE;

Spinning LastSpinning;

/* The state of the pauses and sleeps, during a wait in one of the server's own loops. */
static SpinState LoopSpinState;

/* A patched server would use pg_usleep(), so we do too, and not the exact sleep of port/sleep.c. */
void
SleepFor(int64 ns)
{
	pg_usleep((long) (ns / NS_PER_USEC));
}

/*
 * Return the server's spins_per_delay, which is a static variable.  The server reveals it only as
 * (15 * shared + spins_per_delay) / 16, rounded down.  As "shared" goes from 0 to 15, each
 * remainder is rounded off exactly once, so the sum gives the exact value.
 */
static int
SpinsPerDelay(void)
{
	int sum = 0;

	for (int shared = 0; shared < 16; shared++)
		sum += update_spins_per_delay(shared) - 15 * shared / 16;
	return sum;
}

static pg_noinline void
ChangeStrategy(Waiter *me)
{
	WaitStrategy strategy = ReadStrategy(KIND_SPINLOCK);

	TtasWait = strategy.ttas ? TtasVariants[TtasVariant(&strategy.options)].wait : NULL;
	FixedSpins = strategy.ttas ? 0 : ((const PostgresOptions *) OptionsOf(me))->spins;
	TriesUntilLong = FixedSpins > 0 ? Min(FixedSpins, LONG_WAIT_TRIES) : LONG_WAIT_TRIES;

	/*
	 * Remember what the server has learned under this load. spins=adaptive starts from this value,
	 * and RestoreSpins() puts it back after a wait with fixed spins.
	 */
	me->scratch = SpinsPerDelay();
}

static pg_noinline void
BeginLongWait(void)
{
	if (LongSince == 0)
		LongSince = NowNs();
}

/*
 * Count a new wait.  If the compiler has inlined finish_spin_delay(), we have not seen the end of
 * the previous one, which is then not timed.
 */
static pg_always_inline Waiter *
BeginSpinlockWait(Spinning where)
{
	Waits *waits = &MySlot->waits[KIND_SPINLOCK];
	Waiter *me = &waits->waiter;

	if (StrategyHasChanged(KIND_SPINLOCK))
		ChangeStrategy(me);

	LastSpinning = where;
	SampledSince = LongSince = 0;
	waits->count++;
	LongAtSpins = me->spins + TriesUntilLong;
	if (unlikely(--UntilSample == 0))
	{
		UntilSample = WAITS_PER_SAMPLE;
		SampledSince = NowNs();
	}
	return me;
}

/* Record the timed parts of a wait under its caller. */
static pg_noinline void
EndTimedWait(const void *caller, const char *func)
{
	int64 now = NowNs();
	int64 long_part = 0;
	int64 sampled_part = 0;
	Site *site;
	char name[MAXPGPATH];
	const char *slash;

	if (LongSince != 0)
		long_part = now - LongSince;
	if (SampledSince != 0)
		sampled_part = Max(now - long_part - SampledSince - ClockCost, 0);
	site = RecordWait(KIND_SPINLOCK, (uintptr_t) caller, sampled_part + long_part,
					  WAITS_PER_SAMPLE * sampled_part + long_part);
	if (*site->name)
		return;

	/* A site's name has no room for a whole path. */
	NameCaller(name, caller, func);
	slash = last_dir_separator(name);
	strlcpy(site->name, slash ? slash + 1 : name, NAMEDATALEN);
}

static pg_always_inline void
EndSpinlockWait(const void *caller, const char *func)
{
	if (unlikely(SampledSince != 0 || LongSince != 0))
		EndTimedWait(caller, func);
}

/* "postgres spins=N" must not affect the next candidate's waits, or those of later backends. */
static pg_always_inline void
RestoreSpins(const Waiter *me)
{
	if (unlikely(FixedSpins > 0))
		set_spins_per_delay((int) me->scratch);
}

/* Replaces s_lock().  The original returns the number of sleeps, which no caller uses. */
static int
SwappedSLock(volatile slock_t *lock, const char *file, int line, const char *func)
{
	Waiter *me = BeginSpinlockWait(SPUN_IN_S_LOCK);

	if (TtasWait)
		(void) TtasWait(me, (void *) lock);
	else
	{
		PostgresPrepare(me);
		(void) PostgresWait(me, (void *) lock);
		RestoreSpins(me);
	}
	EndSpinlockWait(__builtin_return_address(0), func);
	return 0;
}

static bool
HasWaited(const SpinDelayStatus *status)
{
	return status->spins != 0 || status->cur_delay != 0;
}

/*
 * Replaces perform_spin_delay().  The loop does not tell us the address of its lock, which WFE
 * needs, so that becomes an ordinary pause.
 */
static void
SwappedDelay(SpinDelayStatus *status)
{
	Waiter *me =
		HasWaited(status) ? &MySlot->waits[KIND_SPINLOCK].waiter : BeginSpinlockWait(SPINS_IN_LOOP);
	Delay delay = ((const SpinOptions *) OptionsOf(me))->delay;

	if (TtasWait == NULL)
	{
		PostgresPrepare(me);
		DelayAsServer(me, status);
		RestoreSpins(me);
		return;
	}
	if (!HasWaited(status))
		LoopSpinState = BeginSpinning(me);
	status->spins = 1;
	me->spins++;
	(void) PauseOrPark(me, &LoopSpinState, NULL, 0, delay == DELAY_WFE ? DELAY_CPU : delay);
}

/*
 * Replaces finish_spin_delay().  In older versions, a buffer header's loop calls it even if its
 * first attempt has succeeded.
 */
static void
SwappedFinish(SpinDelayStatus *status)
{
	Waiter *me = &MySlot->waits[KIND_SPINLOCK].waiter;
	bool waited = HasWaited(status) && LastSpinning == SPINS_IN_LOOP;

	if (TtasWait)
		me->scratch = AdaptSpins((int) me->scratch, waited && LoopSpinState.sleep_us > 0);
	else if (FixedSpins == 0)
		ServerFinish(status);
	if (!waited)
		return;
	LastSpinning = SPUN_IN_LOOP;
	EndSpinlockWait(__builtin_return_address(0), status->func);
}

/* Call this in the postmaster, after MapControlBlock().  Returns the reason for any failure. */
const char *
SwapSpinlockWaits(void)
{
	const Redirection functions[] = {{finish_spin_delay, SwappedFinish, &ServerFinish},
									 {perform_spin_delay, SwappedDelay, &ServerDelay}};
	const char *failure = RedirectAll(functions, lengthof(functions));

	ClockCost = (int64) TimeClock();
	return failure ? failure : RedirectSLock(SwappedSLock, NULL);
}

/*-------------------------------------------------------------------------
 *
 * spinlock_waits.c
 *	  What a swapped server runs in place of s_lock() and perform_spin_delay().
 *
 * The first try and the release are inlined all over the server, and stay as they are.
 * Only a failed first try comes here, and goes on to the wait of one of the microbenchmark's locks.
 *
 * Buffer headers and the wait lists of LWLocks have loops of their own, which call
 * perform_spin_delay() after each failed try, and finish_spin_delay() at the end.  They keep
 * their tries, and get the strategy's pauses and its parking.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/spin.h"

/*
 * Reading the clock prolongs a wait and the hold that follows it.  A wait that parks or has
 * so many failed tries is slow anyway, so it is timed from then on.  The server never sleeps
 * any sooner.  The part before that is timed in only one wait of so many.
 */
#define LONG_WAIT_TRIES 10
#define WAITS_PER_SAMPLE 61

static uint64 LongFromSpin; /* the count of spins at which this wait gets there */
static void BeginLongWait(void);

#define WAIT_GOES_ON(me, parking) \
	(unlikely((parking) || (me)->spins == LongFromSpin) ? BeginLongWait() : (void) 0)

/* The server's functions, as they were. */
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
#include "swap/board.h"
#include "swap/code.h"

/* Many waits are hardly longer than the reading of the clock that they include. */
static int64 ClockCost;

/* How this process waits, as of the turn that it last saw. */
static AcquireFunction TtasWait; /* NULL for postgres */
static int FixedSpins;			 /* of postgres; 0 for the server's own way */
static int MyLongTries;

/* When the current wait began, and when it became a long one; 0 where that was not timed. */
static int64 SampledSince;
static int64 LongSince;
static int UntilSample = WAITS_PER_SAMPLE;

Spinning LastSpinning;

/* Of the wait that is under way in one of the server's own loops. */
static Pace LoopPace;

/* A patch would sleep as the server does, so here we do without the exact sleep of port/sleep.c. */
void
SleepFor(int64 ns)
{
	pg_usleep((long) (ns / NS_PER_USEC));
}

/*
 * The server shows its spins_per_delay only as (15 * shared + spins_per_delay) / 16.
 * With each shared value from 0 to 15, that rounds off each remainder once.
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
ChangeWay(Waiter *me)
{
	Way way = FollowBoard(KIND_SPINLOCK);

	TtasWait = way.ttas ? TtasVariants[TtasVariant(&way.options)].wait : NULL;
	FixedSpins = way.ttas ? 0 : ((const PostgresOptions *) OptionsOf(me))->spins;
	MyLongTries = FixedSpins > 0 ? Min(FixedSpins, LONG_WAIT_TRIES) : LONG_WAIT_TRIES;

	/* spins=adaptive starts from what the server has learnt under this load, and fixed spins end
	 * there. */
	me->scratch = SpinsPerDelay();
}

static pg_noinline void
BeginLongWait(void)
{
	if (LongSince == 0)
		LongSince = NowNs();
}

/* If a compiler has inlined finish_spin_delay(), the last wait may never have ended, and goes
 * untimed. */
static pg_always_inline Waiter *
BeginSpinning(Spinning where)
{
	Waits *waits = &MySlot->waits[KIND_SPINLOCK];
	Waiter *me = &waits->waiter;

	if (TurnHasChanged(KIND_SPINLOCK))
		ChangeWay(me);

	LastSpinning = where;
	SampledSince = LongSince = 0;
	waits->count++;
	LongFromSpin = me->spins + MyLongTries;
	if (unlikely(--UntilSample == 0))
	{
		UntilSample = WAITS_PER_SAMPLE;
		SampledSince = NowNs();
	}
	return me;
}

/* Charge what was timed of a wait to its caller. */
static pg_noinline void
EndTimedWait(const void *caller, const char *func)
{
	int64 now = NowNs();
	int64 rest = LongSince ? now - LongSince : 0;
	int64 first = SampledSince ? Max(now - rest - SampledSince - ClockCost, 0) : 0;
	Site *site = ChargeWait(KIND_SPINLOCK, (uintptr_t) caller, first + rest,
							WAITS_PER_SAMPLE * first + rest);
	char name[MAXPGPATH];

	if (*site->name)
		return;
	NameCaller(name, caller, func);
	strlcpy(site->name, last_dir_separator(name) ? last_dir_separator(name) + 1 : name,
			NAMEDATALEN);
}

static pg_always_inline void
EndSpinning(const void *caller, const char *func)
{
	if (unlikely(SampledSince != 0 || LongSince != 0))
		EndTimedWait(caller, func);
}

/* "postgres spins=N" must not retune the next candidate's waits, or those of later backends. */
static pg_always_inline void
RestoreSpins(const Waiter *me)
{
	if (unlikely(FixedSpins > 0))
		set_spins_per_delay((int) me->scratch);
}

/* The server's would return the number of sleeps, which nobody uses. */
static int
SwappedSLock(volatile slock_t *lock, const char *file, int line, const char *func)
{
	Waiter *me = BeginSpinning(SPUN_IN_S_LOCK);

	if (TtasWait)
		(void) TtasWait(me, (void *) lock);
	else
	{
		PostgresPrepare(me);
		(void) PostgresWait(me, (void *) lock);
		RestoreSpins(me);
	}
	EndSpinning(__builtin_return_address(0), func);
	return 0;
}

static bool
HasWaited(const SpinDelayStatus *status)
{
	return status->spins != 0 || status->cur_delay != 0;
}

/* The loop does not tell us its lock word, without which WFE could not wait for a change. */
static void
SwappedDelay(SpinDelayStatus *status)
{
	Waiter *me =
		HasWaited(status) ? &MySlot->waits[KIND_SPINLOCK].waiter : BeginSpinning(SPINS_IN_LOOP);
	Delay delay = ((const SpinOptions *) OptionsOf(me))->delay;

	if (TtasWait == NULL)
	{
		PostgresPrepare(me);
		DelayAsServer(me, status);
		RestoreSpins(me);
		return;
	}
	if (!HasWaited(status))
		LoopPace = BeginPace(me);
	status->spins = 1;
	me->spins++;
	(void) PauseOrPark(me, &LoopPace, NULL, 0, delay == DELAY_WFE ? DELAY_CPU : delay);
}

/* In older versions, a buffer header's loop comes here even if its first try has succeeded. */
static void
SwappedFinish(SpinDelayStatus *status)
{
	Waiter *me = &MySlot->waits[KIND_SPINLOCK].waiter;
	bool waited = HasWaited(status) && LastSpinning == SPINS_IN_LOOP;

	if (TtasWait)
		me->scratch = AdaptSpins((int) me->scratch, waited && LoopPace.sleep_us > 0);
	else if (FixedSpins == 0)
		ServerFinish(status);
	if (!waited)
		return;
	LastSpinning = SPUN_IN_LOOP;
	EndSpinning(__builtin_return_address(0), status->func);
}

/* Call it in the postmaster, after MapBoard().  Returns any obstacle. */
const char *
SwapSpinlockWaits(void)
{
	const Redirection functions[] = {{finish_spin_delay, SwappedFinish, &ServerFinish},
									 {perform_spin_delay, SwappedDelay, &ServerDelay}};
	const char *obstacle = RedirectAll(functions, lengthof(functions));

	ClockCost = (int64) TimeClock();
	return obstacle ? obstacle : RedirectSLock(SwappedSLock, NULL);
}

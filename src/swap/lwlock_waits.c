/*-------------------------------------------------------------------------
 *
 * lwlock_waits.c
 *	  Our replacements for LWLockAcquire() and LWLockAcquireOrWait(), which wait by a strategy.
 *
 * A strategy that spins makes one attempt here, spins if that fails, and only then calls the
 * original, which queues and sleeps.  The server's own strategy calls the original at once, since
 * even one more attempt would be a little spinning.  We see its waits when it sleeps on its
 * semaphore.
 *
 * A process may sleep 250,000 times a second, and then every nanosecond on that path counts:
 * timing each sleep costs a seventh of the throughput.  So the common paths end in tail calls, and
 * if sleeps are frequent, only a sample of them is timed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/pg_sema.h"
#include "utils/wait_event.h"

/*
 * We aim to time one sleep per TIMING_GAP, but time at least one in LONGEST_PERIOD.  In a burst of
 * up to TOLERATED_BURST sleeps, all are timed.
 */
#define TIMING_GAP (200 * NS_PER_USEC)
#define LONGEST_PERIOD 128
#define TOLERATED_BURST 32

/* Spinning is timed once it has taken about this many delays. */
#define LONG_WAIT_DELAYS 200

static uint64 LongAtSpins; /* the count of spins at which this wait counts as long */
static void BeginLongWait(void);

#define WAIT_HOOK(me, parking) (unlikely((me)->spins == LongAtSpins) ? BeginLongWait() : (void) 0)

#include "locks/lwlock_spin.h"
#include "swap/control_block.h"
#include "swap/code.h"

typedef bool (*LWLockFunction)(LWLock *lock, LWLockMode mode);

/* The server's original functions. */
static LWLockFunction ServerAcquire;
static LWLockFunction ServerAcquireOrWait;
static void (*ServerSleep)(PGSemaphore semaphore);

/* These describe the strategy that this process has last read. */
static bool Spins;
static int TriesUntilLong;

/*
 * The state that this process keeps for a candidate from one slice to the next, as it would in an
 * uninterrupted run.
 */
typedef struct History
{
	int until_timed;	 /* the number of sleeps until the next that is timed */
	int frequent_sleeps; /* rises when two timed sleeps are close together, and falls otherwise */
	SpinDebts debts;
} History;

static History Histories[MAX_WORKERS];
static History *MyHistory = Histories;

static bool Waiting;	/* the latest acquisition has been counted as a wait */
static int64 LongSince; /* when that wait was first timed; 0 if it has not been */
static bool SleepsAreSeen;

static pg_noinline void
ChangeStrategy(void)
{
	WaitStrategy strategy = ReadStrategy(KIND_LWLOCK);
	const SpinOptions *options = OptionsOf(&MySlot->waits[KIND_LWLOCK].waiter);

	MyHistory = &Histories[strategy.candidate % lengthof(Histories)];
	Spins = SpinsWith(options);
	if (!Spins)
		return;
	FindWriterBit();
	TriesUntilLong = LONG_WAIT_DELAYS / Max(options->count.number, options->backoff);
}

static pg_always_inline void
CountWait(void)
{
	MySlot->waits[KIND_LWLOCK].count++;
	Waiting = true;
	LongSince = 0;
}

static pg_noinline void
BeginLongWait(void)
{
	LongSince = NowNs();
}

/* Record a part of the current wait that ends now, and that represents "weight" such parts. */
static void
RecordPart(int tranche, int64 began, int weight)
{
	int64 now = NowNs();
	Site *site;

	if (LongSince == 0)
		LongSince = began;

	/* The key 0 means a free site, but is also the number of a tranche. */
	site = RecordWait(KIND_LWLOCK, tranche + 1, now - LongSince, weight * (now - began));
	if (*site->name == '\0')
		strlcpy(site->name, TrancheName(tranche), NAMEDATALEN);
}

/* Return how many sleeps each timed sleep represents. */
static int
Period(void)
{
	return Max(MyHistory->frequent_sleeps - TOLERATED_BURST, 1);
}

static pg_noinline void
SleepTimed(PGSemaphore semaphore, int tranche)
{
	static int64 last_timed;
	int period = Period();
	int64 began = NowNs();

	ServerSleep(semaphore);
	RecordPart(tranche, began, period);

	if (began - last_timed < TIMING_GAP)
	{
		if (period < LONGEST_PERIOD)
			MyHistory->frequent_sleeps++;
	}
	else if (MyHistory->frequent_sleeps > 0)
		MyHistory->frequent_sleeps--;

	MyHistory->until_timed = Period();
	MySlot->waits[KIND_LWLOCK].sampled |= period > 1;
	last_timed = began;
	SleepsAreSeen = true;
}

/*
 * Replaces PGSemaphoreLock().  The wait event shows whether this is for an LWLock, and for which.
 */
static void
SwappedSleep(PGSemaphore semaphore)
{
	uint32 event = *my_wait_event_info;
	bool for_lwlock = WaitClass(event) == PG_WAIT_LWLOCK;

	if (for_lwlock && !Waiting)
		CountWait();
	MySlot->waits[KIND_LWLOCK].waiter.sleeps += for_lwlock;
	if (for_lwlock && --MyHistory->until_timed <= 0)
		SleepTimed(semaphore, (uint16) event);
	else
		ServerSleep(semaphore);
}

/*
 * The first attempt has failed.  Spin, if the strategy applies to this lock, and if that does not
 * get the lock, let the server wait for it.
 */
static pg_noinline bool
SpinThenSleep(LWLock *lock, LWLockMode mode, LWLockFunction original)
{
	Waiter *me = &MySlot->waits[KIND_LWLOCK].waiter;
	const char *only = ((const LWLockOptions *) OptionsOf(me))->only;
	bool acquired;

	if (*only != '\0' && pg_strcasecmp(only, TrancheName(lock->tranche)) != 0)
		return original(lock, mode);

	CountWait();
	LongAtSpins = me->spins + TriesUntilLong;
	acquired = SpinForLWLock(me, lock, mode, &MyHistory->debts);
	if (LongSince != 0)
		RecordPart(lock->tranche, LongSince, 1);

	if (!acquired)
		return original(lock, mode);

	/*
	 * LWLockAcquireOrWait() returns true if it has the lock.  LWLockAcquire() must return false,
	 * as it does after a sleep, since that is what makes a WAL inserter move on to another lock.
	 */
	return original == ServerAcquireOrWait;
}

/*
 * Call the original, and check that we see its sleeps.  Both originals return false if they have
 * slept.
 */
static pg_noinline bool
AcquireAndCheck(LWLock *lock, LWLockMode mode, LWLockFunction original)
{
	bool awake = original(lock, mode);

	if (!awake && !SleepsAreSeen)
		Control->missed_sleep = true;
	return awake;
}

static pg_always_inline bool
Acquire(LWLock *lock, LWLockMode mode, LWLockFunction original)
{
	if (StrategyHasChanged(KIND_LWLOCK))
		ChangeStrategy();

	Waiting = false;
	if (Spins)
		return LWLockConditionalAcquire(lock, mode) || SpinThenSleep(lock, mode, original);
	return SleepsAreSeen ? original(lock, mode) : AcquireAndCheck(lock, mode, original);
}

static bool
SwappedAcquire(LWLock *lock, LWLockMode mode)
{
	return Acquire(lock, mode, ServerAcquire);
}

static bool
SwappedAcquireOrWait(LWLock *lock, LWLockMode mode)
{
	return Acquire(lock, mode, ServerAcquireOrWait);
}

/* Call this in the postmaster, after MapControlBlock().  Returns the reason for any failure. */
const char *
SwapLWLockWaits(void)
{
	const Redirection functions[] = {
		{PGSemaphoreLock, SwappedSleep, &ServerSleep},
		{LWLockAcquire, SwappedAcquire, &ServerAcquire},
		{LWLockAcquireOrWait, SwappedAcquireOrWait, &ServerAcquireOrWait}};

	return RedirectAll(functions, lengthof(functions));
}

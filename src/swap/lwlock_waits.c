/*-------------------------------------------------------------------------
 *
 * lwlock_waits.c
 *	  What a swapped server runs in place of LWLockAcquire() and LWLockAcquireOrWait().
 *
 * A strategy that spins makes the first try here, spins, and only then calls the original,
 * which queues and sleeps.  The server's own way goes to the original at once, since even
 * one try more would be a little spinning.  Its waits show when it sleeps on its semaphore.
 *
 * A process may sleep 250,000 times a second, and then every nanosecond on that path counts: to
 * time each sleep costs a seventh of the throughput.  So the common paths end in tail calls, and
 * frequent sleeps are sampled.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/pg_sema.h"
#include "utils/wait_event.h"

/* We time about one sleep in this gap, at least one of so many, and all of a short burst. */
#define TIMING_GAP (200 * NS_PER_USEC)
#define LONGEST_PERIOD 128
#define TOLERATED_BURST 32

/* Spinning is timed once it has taken about so many delays. */
#define LONG_WAIT_DELAYS 200

static uint64 LongFromSpin; /* the count of spins at which this wait gets there */
static void BeginLongWait(void);

#define WAIT_GOES_ON(me, parking) \
	(unlikely((me)->spins == LongFromSpin) ? BeginLongWait() : (void) 0)

#include "locks/lwlock_spin.h"
#include "swap/board.h"
#include "swap/code.h"

typedef bool (*LWLockFunction)(LWLock *lock, LWLockMode mode);

/* The server's functions, as they were. */
static LWLockFunction ServerAcquire;
static LWLockFunction ServerAcquireOrWait;
static void (*ServerSleep)(PGSemaphore semaphore);

/* How this process waits, as of the turn that it last saw. */
static bool Spins;
static int MyLongTries;

/* What this process keeps for a candidate from one slice to the next, as it would in a long run. */
typedef struct History
{
	int until_timed; /* sleeps */
	int haste;		 /* goes up when two timed sleeps are close, and down when they are not */
	SpinDebts debts;
} History;

static History Histories[MAX_WORKERS];
static History *MyHistory = Histories;

static bool Waiting;	/* the latest acquisition has been counted as a wait */
static int64 LongSince; /* when that wait was first timed; 0 if it has not been */
static bool SleepsAreSeen;

static pg_noinline void
ChangeWay(void)
{
	const SpinOptions *options = OptionsOf(&MySlot->waits[KIND_LWLOCK].waiter);

	MyHistory = &Histories[FollowBoard(KIND_LWLOCK).candidate % lengthof(Histories)];
	Spins = SpinsWith(options);
	if (!Spins)
		return;
	FindWriterBit();
	MyLongTries = LONG_WAIT_DELAYS / Max(options->count.number, options->backoff);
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

/* Charge a part of the current wait, which ends now and stands for so many. */
static void
ChargePart(int tranche, int64 began, int weight)
{
	int64 now = NowNs();
	Site *site;

	LongSince = LongSince ? LongSince : began;
	site = ChargeWait(KIND_LWLOCK, tranche + 1, now - LongSince, weight * (now - began));
	if (*site->name == '\0')
		strlcpy(site->name, TrancheName(tranche), NAMEDATALEN);
}

/* Return for how many sleeps one that is timed stands. */
static int
Period(void)
{
	return Max(MyHistory->haste - TOLERATED_BURST, 1);
}

static pg_noinline void
SleepTimed(PGSemaphore semaphore, int tranche)
{
	static int64 last_timed;
	int period = Period();
	int64 began = NowNs();

	ServerSleep(semaphore);
	ChargePart(tranche, began, period);
	MyHistory->haste +=
		began - last_timed < TIMING_GAP ? period < LONGEST_PERIOD : -(MyHistory->haste > 0);
	MyHistory->until_timed = Period();
	MySlot->waits[KIND_LWLOCK].sampled |= period > 1;
	last_timed = began;
	SleepsAreSeen = true;
}

/* The wait event tells a sleep for an LWLock from others, and has its tranche. */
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

/* After a failed first try, spin if this is a lock to spin for, and then let the server wait. */
static pg_noinline bool
SpinThenSleep(LWLock *lock, LWLockMode mode, LWLockFunction original)
{
	Waiter *me = &MySlot->waits[KIND_LWLOCK].waiter;
	const char *only = ((const LWLockOptions *) OptionsOf(me))->only;
	bool acquired;

	if (*only != '\0' && pg_strcasecmp(only, TrancheName(lock->tranche)) != 0)
		return original(lock, mode);

	CountWait();
	LongFromSpin = me->spins + MyLongTries;
	acquired = SpinForLWLock(me, lock, mode, &MyHistory->debts);
	if (LongSince != 0)
		ChargePart(lock->tranche, LongSince, 1);

	/* LWLockAcquire() reports any wait, so that a WAL inserter still moves on to another lock. */
	return acquired ? original == ServerAcquireOrWait : original(lock, mode);
}

/* Both originals return false if they have slept, which shows whether their sleeps reach us. */
static pg_noinline bool
AcquireAndCheck(LWLock *lock, LWLockMode mode, LWLockFunction original)
{
	bool awake = original(lock, mode);

	if (!awake && !SleepsAreSeen)
		TheBoard->missed_sleep = true;
	return awake;
}

static pg_always_inline bool
Acquire(LWLock *lock, LWLockMode mode, LWLockFunction original)
{
	if (TurnHasChanged(KIND_LWLOCK))
		ChangeWay();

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

/* Call it in the postmaster, after MapBoard().  Returns any obstacle. */
const char *
SwapLWLockWaits(void)
{
	const Redirection functions[] = {
		{PGSemaphoreLock, SwappedSleep, &ServerSleep},
		{LWLockAcquire, SwappedAcquire, &ServerAcquire},
		{LWLockAcquireOrWait, SwappedAcquireOrWait, &ServerAcquireOrWait}};

	return RedirectAll(functions, lengthof(functions));
}

/*-------------------------------------------------------------------------
 *
 * lwlock_waits.c
 *	  What a swapped server runs in place of LWLockAcquire() and LWLockAcquireOrWait().
 *
 * A strategy that spins makes the first try here, spins, and only then calls the original,
 * which queues and sleeps.  The server's own way goes to the original at once, since even
 * one try more would be a little spinning.  Its waits show when it sleeps on its semaphore.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/pg_sema.h"

/* A wait is timed from its first sleep, or from when it has spun for about so many delays. */
#define LONG_WAIT_DELAYS 1000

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

/* A candidate keeps its own debts from one slice to the next, as it would in a long run. */
static SpinDebts Debts[MAX_WORKERS];
static SpinDebts *MyDebts;

/* Of the current wait.  The time is 0 until it is a long one. */
static int64 LongSince;
static int Sleeps;

static pg_noinline void
ChangeWay(void)
{
	Waiter *me = &MySlot->waits[KIND_LWLOCK].waiter;
	const SpinOptions *options = OptionsOf(me);

	MyDebts = &Debts[FollowBoard(KIND_LWLOCK).candidate % lengthof(Debts)];
	Spins = SpinsWith(options);
	if (!Spins)
		return;
	FindWriterBit();
	MyLongTries = LONG_WAIT_DELAYS / Max(options->count.number, options->backoff);
}

static pg_noinline void
BeginLongWait(void)
{
	if (LongSince == 0)
		LongSince = NowNs();
}

static void
SwappedSleep(PGSemaphore semaphore)
{
	BeginLongWait();
	Sleeps++;
	ServerSleep(semaphore);
}

static pg_noinline void
EndWait(const LWLock *lock, bool slept)
{
	Waits *waits = &MySlot->waits[KIND_LWLOCK];
	int64 length = LongSince ? NowNs() - LongSince : 0;
	Site *site = length > 0 ? ChargeWait(KIND_LWLOCK, lock->tranche + 1, length, length) : NULL;

	waits->count++;
	waits->waiter.sleeps += Sleeps;
	if (slept && Sleeps == 0)
		TheBoard->missed_sleep = true;
	if (site && *site->name == '\0')
		strlcpy(site->name, TrancheName(lock->tranche), NAMEDATALEN);
}

/* After a failed first try, spin if this is a lock to spin for, and then wait as the server does.
 */
static pg_noinline bool
SpinThenSleep(LWLock *lock, LWLockMode mode, LWLockFunction original)
{
	Waiter *me = &MySlot->waits[KIND_LWLOCK].waiter;
	const char *only = ((const LWLockOptions *) OptionsOf(me))->only;
	bool awake;

	LongFromSpin = me->spins + MyLongTries;
	if ((*only == '\0' || pg_strcasecmp(only, TrancheName(lock->tranche)) == 0) &&
		SpinForLWLock(me, lock, mode, MyDebts))
	{
		/* LWLockAcquire() reports the wait, so that a WAL inserter still moves on to another lock.
		 */
		EndWait(lock, false);
		return original == ServerAcquireOrWait;
	}
	awake = original(lock, mode);
	EndWait(lock, !awake);
	return awake;
}

/* Both originals return false if they have slept. */
static pg_always_inline bool
Acquire(LWLock *lock, LWLockMode mode, LWLockFunction original)
{
	if (TurnHasChanged(KIND_LWLOCK))
		ChangeWay();

	/* Other waits than ours use the semaphore too. */
	LongSince = Sleeps = 0;
	if (Spins)
		return LWLockConditionalAcquire(lock, mode) || SpinThenSleep(lock, mode, original);
	if (likely(original(lock, mode)))
		return true;
	EndWait(lock, true);
	return false;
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

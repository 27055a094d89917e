/*-------------------------------------------------------------------------
 *
 * lwlock.c
 *	  The server's LWLock, whose waiter may spin before it sleeps.
 *
 * A sleep cannot be interrupted.  At the stop the holder cuts its work short,
 * and the lock passes quickly from each waiter to the next.
 *
 * LWLockAcquire() tells only afterwards whether it had to wait, which is too late to
 * time that.  So we try LWLockConditionalAcquire() first, and a contended acquisition
 * makes one compare-and-swap more than it would in the server.
 *
 * Ordering: the server's functions are full barriers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/proc.h"
#include "utils/wait_event.h"

#include "locks/lwlock_spin.h"
#include "shared/server_memory.h"

#define DOZE_STEP_US 10000L

static const Option LWLockOptionTable[] = {
	{"spins", offsetof(LWLockOptions, spinning.spins), OPTION_NUMBER, WORDS("off"),
	 .max = 1000000000,
	 .description =
		 "Looks at the lock before the waiter queues and sleeps; off is the server's way"},
	PAUSING_OPTIONS,
	{"adapt", offsetof(LWLockOptions, adapt), OPTION_WORD, WORDS("off", "on"),
	 .description = "Spin only briefly, or not at all, where spinning has lately failed"},
	{"only", offsetof(LWLockOptions, only), OPTION_NAME, WORDS("all"),
	 .description = "In a server, spin only for the LWLocks that have this wait event"},
	{NULL},
};

StaticAssertDecl(sizeof(LWLock) <= LOCK_STATE_BYTES, "LWLock is too large");

static SpinDebts Debts;

/*
 * Tranche ids are never freed, so take one for the life of the server.  Only
 * one leader can be here at a time.
 */
static int
OurTranche(const LockSet *set)
{
	ServerMemory *memory = GetServerMemory();

	if (memory->tranche == 0)
		memory->tranche = NewTranche("spinstress");
	return memory->tranche;
}

static void
LightweightInit(void *state, const LockSet *set, int number)
{
	LWLockInitialize(state, set->resource);
}

static void
LightweightPrepare(Waiter *me)
{
	FindWriterBit();
	Debts = (SpinDebts){0};
}

static pg_always_inline bool
LightweightTry(Waiter *me, void *state)
{
	return LWLockConditionalAcquire(state, LW_EXCLUSIVE);
}

static pg_always_inline bool
SpinThenSleep(Waiter *me, LWLock *lock, LWLockMode mode)
{
	if (!(SpinsWith(OptionsOf(me)) && SpinForLWLock(me, lock, mode, &Debts)))
		LWLockAcquire(lock, mode);
	return true;
}

static pg_always_inline bool
LightweightWait(Waiter *me, void *state)
{
	return SpinThenSleep(me, state, LW_EXCLUSIVE);
}

static pg_always_inline bool
LightweightReadTry(Waiter *me, void *state)
{
	return LWLockConditionalAcquire(state, LW_SHARED);
}

static pg_always_inline bool
LightweightReadWait(Waiter *me, void *state)
{
	return SpinThenSleep(me, state, LW_SHARED);
}

static pg_always_inline void
LightweightRelease(Waiter *me, void *state)
{
	LWLockRelease(state);
}

/*
 * Sleeping on the lock is harmless however long it lasts.  But the list of
 * sleepers is guarded by a bit that the server spins on, with the same PANIC
 * as for a spinlock, and a worker can be frozen while it holds that bit.  We
 * may be spinning there whenever we are in an acquire or a release, during
 * which the server holds off interrupts, and are not asleep on the lock.
 */
static bool
LightweightMayPanic(void)
{
	return InterruptHoldoffCount > 0 &&
		   WaitClass(*(volatile uint32 *) &MyProc->wait_event_info) != PG_WAIT_LWLOCK;
}

/*
 * Keep a worker that spins on the wait list's bit from reaching the PANIC.
 *
 * We cannot clear the bit as s_lock.c releases its lock, because the list runs
 * through the server's PGPROCs, and two processes in it would corrupt them.
 * So we stay in the signal handler, where the server does not count our
 * sleeps, until the lock's state changes.
 *
 * However, the handler cannot tell whether it interrupted a spinner or the
 * very process that must change the state, so it has to return now and then.
 * Each return lets a spinner add a few sleeps to its count before the next
 * alarm.  While the state stays the same, each stay is four times as long as
 * the one before, so the count would take years to reach 1,000.
 */
static void
LightweightRescue(void *state)
{
	static uint64 steps = 0;
	static uint32 stuck = 0;
	LWLock *lock = state;
	uint32 now = pg_atomic_read_u32(&lock->state);

	/* Something has moved since the last doze, so the way may be clear. */
	if (now != stuck)
		steps = 0;
	stuck = now;

	for (uint64 i = 0; i < steps && pg_atomic_read_u32(&lock->state) == stuck; i++)
		pg_usleep(DOZE_STEP_US);
	steps = Min(4 * steps + 1, PG_UINT32_MAX);
}

const LockType MyLock = {
	.protocol = {LightweightTry, LightweightWait, LightweightRelease},
	.read_protocol = {LightweightReadTry, LightweightReadWait, LightweightRelease},
	.options = LWLockOptionTable,
	.size = sizeof(LWLock),
	.has_shared_mode = true,
	.create = OurTranche,
	.init = LightweightInit,
	.prepare = LightweightPrepare,
	.counts_spins_with = SpinsWith,
	.may_panic = LightweightMayPanic,
	.rescue = LightweightRescue,
};

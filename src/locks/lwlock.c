/*-------------------------------------------------------------------------
 *
 * lwlock.c
 *	  The server's LWLock, whose waiter may spin before it sleeps.
 *
 * A sleep on an LWLock cannot be interrupted.  When the run stops, the holder cuts its
 * work short, and the lock then passes quickly from each waiter to the next.
 *
 * LWLockAcquire() reports only afterwards whether it had to wait, which is too late to
 * start timing the wait.  So we call LWLockConditionalAcquire() first.  A contended
 * acquisition therefore makes one more compare-and-swap than it would in the server.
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

#define RESCUE_SLEEP_US 10000L

static const Option LWLockOptionTable[] = {
	{"spins", offsetof(LWLockOptions, spinning.spins), OPTION_NUMBER, WORDS("off"),
	 .max = 1000000000,
	 .description =
		 "Polls of the lock before the waiter queues and sleeps; off is what the server does"},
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
 * Return our tranche ID.  IDs are never freed, so we allocate one for the life of the
 * server.  No lock is needed, because only one leader can be here at a time.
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
	if (SpinsWith(OptionsOf(me)) && SpinForLWLock(me, lock, mode, &Debts))
		return true;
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
 * Could we be in a wait that ends in the server's PANIC?
 *
 * Sleeping on an LWLock is harmless, however long it lasts.  But its wait list is
 * protected by a bit on which the server spins, with the same PANIC as for a spinlock,
 * and another worker can be frozen while it holds that bit.  We may be spinning there
 * if we are inside an acquire or a release, during which the server holds off
 * interrupts, and are not asleep on the lock.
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
 * We cannot simply clear the bit, as s_lock.c does with its spinlock.  The list runs
 * through the server's PGPROCs, and two processes changing it at once would corrupt
 * them.  Instead we sleep here in the signal handler, where the server does not count
 * our sleeps, until the lock's state changes.
 *
 * However, the handler cannot tell whether it interrupted a spinning process or the
 * very one that holds the bit, so it has to return now and then.  After each return, a
 * spinning process adds a few sleeps to its count before the next alarm.  As long as
 * the state stays the same, each call sleeps four times as long as the one before, so
 * the count would take years to reach 1,000.
 */
static void
LightweightRescue(void *state)
{
	static uint64 steps = 0;
	static uint32 stuck = 0;
	LWLock *lock = state;
	uint32 now = pg_atomic_read_u32(&lock->state);

	/* If the state has changed since the last call, the bit may have been released. */
	if (now != stuck)
		steps = 0;
	stuck = now;

	for (uint64 i = 0; i < steps && pg_atomic_read_u32(&lock->state) == stuck; i++)
		pg_usleep(RESCUE_SLEEP_US);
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

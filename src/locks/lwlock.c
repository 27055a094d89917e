/*-------------------------------------------------------------------------
 *
 * lwlock.c
 *	  The server's LWLock, in exclusive mode.
 *
 * A wait cannot be interrupted.  At the stop the holder cuts its work short,
 * and the lock passes quickly from each waiter to the next.
 *
 * Ordering: the server's functions are full barriers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "utils/wait_event.h"

#include "hammer.h"

#define DOZE_STEP_US 10000L

StaticAssertDecl(sizeof(LWLock) <= LOCK_STATE_BYTES, "LWLock is too large");

/* Tranche ids are never freed, so take one for the life of the server. */
static int
OurTranche(void)
{
	static int *tranche = NULL;

	if (tranche == NULL)
	{
		bool found;

		LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
		tranche = ShmemInitStruct("spinstress tranche", sizeof(int), &found);
		if (!found)
			*tranche = LWLockNewTrancheId();
		LWLockRelease(AddinShmemInitLock);
	}
	return *tranche;
}

static void
LightweightInit(void *state, int number, const Request *request)
{
	LWLockInitialize(state, OurTranche());
}

static pg_attribute_always_inline bool
LightweightTry(Waiter *me, void *state)
{
	return LWLockConditionalAcquire(state, LW_EXCLUSIVE);
}

static pg_attribute_always_inline bool
LightweightWait(Waiter *me, void *state)
{
	LWLockAcquire(state, LW_EXCLUSIVE);
	return true;
}

static pg_attribute_always_inline void
LightweightRelease(Waiter *me, void *state)
{
	LWLockRelease(state);
}

/*
 * Sleeping on the lock is harmless however long it lasts.  But its wait list
 * is guarded by a spinlock of sorts, and a worker can be frozen holding that.
 * Interrupts are held off from the start of an acquire to the end of its release.
 */
static bool
LightweightMayPanic(void)
{
	return InterruptHoldoffCount > 0 &&
		   WaitClass(*(volatile uint32 *) &MyProc->wait_event_info) != PG_WAIT_LWLOCK;
}

/*
 * The wait list runs through the server's PGPROCs, so it must not be broken
 * open or walked away from.  Instead, doze here, where the server does not
 * count our sleeps, until the lock changes.  We may be the one that has to
 * change it, so each doze ends; but while it stays the same they lengthen so
 * fast that the sleeps between them never add up to a PANIC.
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

DEFINE_HAMMER(LightweightHammer, LightweightTry, LightweightWait, LightweightRelease);

const LockType LightweightLock = {
	.hammer = LightweightHammer,
	.init = LightweightInit,
	.may_panic = LightweightMayPanic,
	.rescue = LightweightRescue,
};

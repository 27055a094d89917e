/*-------------------------------------------------------------------------
 *
 * counting.c
 *	  Our replacements for the server's functions for LWLocks and spinlocks.
 *
 * Each of them calls the original, and adds the call to this process's counters.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "profile/sites.h"
#include "swap/code.h"

LockFunctions Originals;

static pg_always_inline void
CountLWLock(LWLock *lock, LWLockMode mode, Access if_exclusive, const void *caller)
{
	Access access = mode == LW_SHARED ? ACCESS_SHARED : if_exclusive;

	CountHold((SiteKey){caller, lock->tranche, access}, lock);
}

/*
 * A committing process that finds ProcArrayLock or the lock of pg_xact busy joins a group.  Only
 * the group's leader goes on to take the lock.
 */
static pg_always_inline bool
LeadsGroup(void)
{
	return MyProc && (MyProc->procArrayGroupMember || MyProc->clogGroupMember);
}

/* The original returns false if it has slept. */
static bool
CountedAcquire(LWLock *lock, LWLockMode mode)
{
	bool at_once = Originals.acquire(lock, mode);

	if (unlikely(!at_once))
		LockWaits++;
	CountLWLock(lock, mode,
				mode == LW_EXCLUSIVE && LeadsGroup() ? ACCESS_FOR_GROUP : ACCESS_EXCLUSIVE,
				__builtin_return_address(0));
	return at_once;
}

static bool
CountedTry(LWLock *lock, LWLockMode mode)
{
	bool acquired = Originals.try_acquire(lock, mode);

	if (acquired)
		CountLWLock(lock, mode, ACCESS_TRIED, __builtin_return_address(0));
	return acquired;
}

static bool
CountedAcquireOrWait(LWLock *lock, LWLockMode mode)
{
	bool acquired = Originals.acquire_or_wait(lock, mode);

	if (acquired)
		CountLWLock(lock, mode, ACCESS_OR_WAIT, __builtin_return_address(0));
	else
		LockWaits++;
	return acquired;
}

/* The release's atomic operation would wait for our writes to finish, so we count after it. */
static void
CountedRelease(LWLock *lock)
{
	int tranche = lock->tranche;

	NoteRelease(lock);
	Originals.release(lock);
	(void) Count((SiteKey){NULL, tranche, ACCESS_RELEASE}, NULL);
}

/* Call this in the postmaster.  Returns the reason for any failure. */
const char *
CountLWLocks(void)
{
	const Redirection functions[] = {
		{LWLockAcquire, CountedAcquire, &Originals.acquire},
		{LWLockConditionalAcquire, CountedTry, &Originals.try_acquire},
		{LWLockAcquireOrWait, CountedAcquireOrWait, &Originals.acquire_or_wait},
		{LWLockRelease, CountedRelease, &Originals.release}};

	return RedirectAll(functions, lengthof(functions));
}

/*
 * Replaces s_lock().  Every acquisition comes here, since the fast paths have been removed.  All of
 * our work comes before the lock is taken, so that it is no part of the hold.
 */
static int
CountedSLock(volatile slock_t *lock, const char *file, int line, const char *func)
{
	SiteKey key = {__builtin_return_address(0), NO_TRANCHE, ACCESS_SPIN};
	CallSite *site = CountAcquisition(key, func, lock);
	int sleeps = 0;

	if (site)
	{
		MyCounters->last_spinlock_site = site;
		MyCounters->last_spinlock = lock;
	}
	if (SERVER_TAS(lock))
		sleeps = Originals.s_lock(lock, file, line, func);
	if (unlikely(MyWritePhase == PHASE_WRITES) && site)
		NoteSpinlockTaken(lock, SiteNumber(MyCounters, site), key.caller, func);
	return sleeps;
}

/* Call this in the postmaster.  Returns the reason for any failure. */
const char *
CountSpinlocks(void)
{
	const char *failure = RedirectSLock(CountedSLock, (void **) &Originals.s_lock);

	return failure ? failure : RemoveAllFastPaths();
}

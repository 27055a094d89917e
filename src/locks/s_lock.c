/*-------------------------------------------------------------------------
 *
 * s_lock.c
 *	  SpinLockAcquire() and SpinLockRelease() as they are, for a patched server.
 *
 * To tell a contended acquisition from an uncontended one, we rename s_lock() with a
 * macro before including the server's headers.  SpinLockAcquire() is then compiled
 * unchanged, whether it is a macro or an inline function, but calls the real s_lock()
 * through ObservedSLock().  A patched server may wait without calling s_lock().  The
 * Makefile tests for that, and then defines SPIN_H_HIDES_WAITS.
 *
 * A wait in s_lock() cannot be stopped, and ends in a PANIC after 1,000 sleeps.  But
 * this lock protects nothing of value.  So a waiter that has been stuck for long fails
 * the run and releases the lock itself, from the signal handler in worker/signals.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#ifndef SPIN_H_HIDES_WAITS
#define s_lock ObservedSLock
#endif

#include "shared/lock.h"

static Waiter *MyWaiter;
static bool Waited; /* in the current acquisition */

static void
ServerInit(void *state, const LockSet *set, int number)
{
	SpinLockInit((slock_t *) state);
}

static void
ServerPrepare(Waiter *me)
{
	MyWaiter = me;
	Waited = false;
}

/* This always acquires the lock.  It returns false after a wait, so that the loop counts it. */
static pg_always_inline bool
ServerTry(Waiter *me, void *state)
{
	SpinLockAcquire((slock_t *) state);
	return !Waited;
}

static pg_always_inline bool
ServerWait(Waiter *me, void *state)
{
	Waited = false;
	return true;
}

static pg_always_inline void
ServerRelease(Waiter *me, void *state)
{
	SpinLockRelease((slock_t *) state);
}

#ifndef SPIN_H_HIDES_WAITS
#undef s_lock

extern int s_lock(volatile slock_t *lock, const char *file, int line, const char *func);

int
ObservedSLock(volatile slock_t *lock, const char *file, int line, const char *func)
{
	int sleeps;

	BeginWait(MyWaiter);
	Waited = true;
	sleeps = s_lock(lock, file, line, func);
	MyWaiter->sleeps += sleeps;
	return sleeps;
}
#endif

static bool
ServerMayPanic(void)
{
	return true;
}

static void
ServerRescue(void *state)
{
	ServerRelease(NULL, state);
}

const LockType MyLock = {
	.protocol = {ServerTry, ServerWait, ServerRelease},
	.size = sizeof(slock_t),
	.counts_sleeps = true,
#ifdef SPIN_H_HIDES_WAITS
	.hides_waits = true,
#endif
	.init = ServerInit,
	.prepare = ServerPrepare,
	.may_panic = ServerMayPanic,
	.rescue = ServerRescue,
};

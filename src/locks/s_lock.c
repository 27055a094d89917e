/*-------------------------------------------------------------------------
 *
 * s_lock.c
 *	  SpinLockAcquire() and SpinLockRelease() as they are, for a patched server.
 *
 * To tell a contended acquisition from a free one, we rename s_lock() before
 * the server's headers are read.  SpinLockAcquire() is then compiled unchanged,
 * be it a macro or an inline function, but reaches the real s_lock() by way of
 * a function of ours.  A patch may do its waiting without s_lock().  The
 * Makefile tests for that, and defines SPIN_H_HIDES_WAITS.
 *
 * The wait cannot be stopped, and answers its 1,001st sleep with a PANIC.  But
 * the lock guards nothing of value, so a waiter that is in danger fails the run
 * and releases the lock itself, from the handler in worker/signals.c.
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

/* This always ends with the lock held.  It fails only so that the wait is counted. */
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

/*-------------------------------------------------------------------------
 *
 * s_lock.c
 *	  The server's S_LOCK as it is, for measuring a patched server.
 *
 * Its wait cannot be stopped, and answers its 1,001st sleep with a PANIC.  But
 * the lock guards nothing of value, so a waiter that is in danger fails the
 * run and breaks the lock open; see alarm.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "slock.h"

static pg_attribute_always_inline bool
ServerWait(Waiter *me, void *state)
{
	me->sleeps += s_lock(state, __FILE__, __LINE__, __func__);
	return true;
}

/*
 * From here on, S_LOCK is its inline half alone: where it would call s_lock()
 * it notes that the first try failed, and the loop makes the call.
 */
#define s_lock(...) (first_try_failed = true)

static pg_attribute_always_inline bool
ServerTry(Waiter *me, void *state)
{
	volatile slock_t *lock = state;
	bool first_try_failed = false;

	S_LOCK(lock);
	return !first_try_failed;
}

/* A patched S_LOCK may wait without s_lock(), and so out of our sight. */
static bool
ServerHidesWaits(void)
{
	return strstr(EXPANSION_OF(S_LOCK(lock)), "first_try_failed") == NULL;
}

static bool
ServerMayPanic(void)
{
	return true;
}

static void
ServerRescue(void *state)
{
	SlockRelease(NULL, state);
}

DEFINE_HAMMER(ServerHammer, ServerTry, ServerWait, SlockRelease);

const LockType ServerLock = {
	.hammer = ServerHammer,
	.counts_sleeps = true,
	.init = SlockInit,
	.hides_waits = ServerHidesWaits,
	.may_panic = ServerMayPanic,
	.rescue = ServerRescue,
};

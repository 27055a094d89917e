/*-------------------------------------------------------------------------
 *
 * self_tests.c
 *	  Tests that the server's compiled code really calls our replacements.
 *
 * If the compiler has inlined a lock function, or a patch does without it, we never see the calls.
 * So before anything is measured, we call functions of the server that are known to take locks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "storage/buf_internals.h"
#include "storage/condition_variable.h"
#include "utils/timeout.h"

#include "swap/control_block.h"

#define FIRST_TIMEOUT_MS 2
#define LONGEST_TIMEOUT_MS 1000

static struct
{
	ConditionVariable variable;
	BufferDesc buffer;
} TestLocks;

static void
ReleaseTestLocks(void)
{
	SpinLockInit(&TestLocks.variable.mutex);
	memset(&TestLocks.buffer, 0, sizeof(TestLocks.buffer));
}

/*
 * Make the server wait for a spinlock or a buffer header, which a timer releases.  Returns whether
 * our code saw that wait.  If it saw none, we try again with a longer timer, in case the timer
 * went off before the wait began.
 */
bool
SpinningIsSwapped(bool for_buffer)
{
	TimeoutId timer = RegisterTimeout(USER_TIMEOUT, ReleaseTestLocks);

	LastSpinning = SPUN_NOWHERE;
	for (int ms = FIRST_TIMEOUT_MS; ms < LONGEST_TIMEOUT_MS && LastSpinning == SPUN_NOWHERE;
		 ms *= 4)
	{
		ConditionVariableInit(&TestLocks.variable);
		ReleaseTestLocks();
		SpinLockAcquire(&TestLocks.variable.mutex);
		(void) LockBufHdr(&TestLocks.buffer);
		enable_timeout_after(timer, ms);
		if (for_buffer)
			(void) LockBufHdr(&TestLocks.buffer);
		else
			ConditionVariableSignal(&TestLocks.variable);
	}
	return LastSpinning == (for_buffer ? SPUN_IN_LOOP : SPUN_IN_S_LOCK);
}

/*
 * Make the server take some LWLocks.  We pretend that the strategy has changed, so any call of our
 * replacement will read it again.
 */
bool
LWLocksAreSwapped(void)
{
	SeenGenerations[KIND_LWLOCK]--;
	(void) GetLastImportantRecPtr();
	return !StrategyHasChanged(KIND_LWLOCK);
}

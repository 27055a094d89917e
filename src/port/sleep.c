/*-------------------------------------------------------------------------
 *
 * sleep.c
 *	  A sleep that takes as long as it was asked to.
 *
 * Linux lets a sleep run up to 50 us over, to batch timers, and waking takes a
 * while too.  So we switch that slack off, ask to be woken early by as much as
 * recent wake-ups were late, and spin through whatever is left.  The slack is
 * switched back on afterwards, since the server's own sleeps must keep it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "port/clock.h"
#include "port/sleep.h"

/* We wake up early by at most this much.  Any longer delay was caused by other processes. */
#define MAX_LEAD (50 * NS_PER_USEC)
#define MIN_SLEEP NS_PER_USEC

static __thread int64 lead = 0; /* the tests run locks in threads too */

void
ForgetSleeps(void)
{
	lead = 0;
}

static void
SetTimerSlack(bool usual)
{
#ifdef __linux__
	(void) prctl(PR_SET_TIMERSLACK, usual ? 0UL : 1UL, 0UL, 0UL, 0UL);
#endif
}

/* Sleep for this many nanoseconds, or until a signal arrives. */
void
SleepFor(int64 ns)
{
	int64 start = NowNs();
	int64 asleep = Min(Max(ns - lead, MIN_SLEEP), ns);
	struct timespec length = NsTimespec(asleep);
	bool interrupted;
	int64 slept;

	SetTimerSlack(false);
	interrupted = nanosleep(&length, NULL) != 0;
	SetTimerSlack(true);

	if (interrupted)
		return;

	slept = NowNs() - start;
	lead = (3 * lead + Min(slept - asleep, MAX_LEAD)) / 4;
	while (NowNs() - start < ns)
		continue;
}

/*-------------------------------------------------------------------------
 *
 * signals.c
 *	  A worker's signal handling: the warm-up, the deadline, SIGTERM and a watchdog.
 *
 * Every worker sets its own timer for the run's deadline.  The leader could not stop
 * the run on time, because it may not get a CPU while the workers spin.  Whichever
 * worker is running at the deadline stops the run from its SIGALRM handler, and the
 * same signal wakes any worker that is asleep in a wait.
 *
 * A handler never exits or raises an error, because it may have interrupted the holder
 * of a lock.  It only changes the run's state, which the loop then notices.
 *
 * Any signal cuts a sleep in s_lock() short, and the server still counts that sleep
 * towards its "stuck spinlock" PANIC.  So we use few alarms, and block all other
 * signals.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sched.h>
#include <signal.h>
#include <sys/time.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "libpq/pqsignal.h"
#include "storage/pmsignal.h"

#include "worker/signals.h"
#include "worker/usage.h"

/*
 * There is a race when the run stops.  A waiter can check that the run is still going,
 * then handle the SIGALRM that stops it, and only then go to sleep in the kernel,
 * where nobody would wake it.  So after the stop we repeat the alarm, at intervals
 * that double from the first of these values to the second.
 */
#define FIRST_REPEAT_INTERVAL (20 * NS_PER_MSEC)
#define MAX_REPEAT_INTERVAL NS_PER_SEC

/*
 * With more workers than CPUs, a lock reaches its steady state only after some workers
 * have been preempted while holding it or queueing for it.  For example, a queue lock
 * runs at full speed until the first waiter is preempted, and is very slow from then
 * on.  That can take dozens of the kernel's time slices.  To get there sooner, each
 * worker yields the CPU several times during the warm-up, at this interval.
 */
#define SHORT_SLICE (200 * NS_PER_USEC)
#define SHORT_SLICES 6

/* The watchdog fails the run after 20 to 25 s.  The server's PANIC would come after about 140 s. */
#define WATCH_INTERVAL (5 * NS_PER_SEC)
#define MAX_STUCK_CHECKS 4

static Run *MyRun;
static int MyIndex;
static LoopState *volatile MyLoop; /* NULL outside the timed section */

/* StartAlarm() initializes these, and from then on only the signal handler uses them. */
static int64 deadline;
static int64 alarm_due;
static int64 warm_due;
static int short_slices; /* how many are left */
static int64 watch_due;
static int64 repeat_interval;
static int stuck_checks;
static uint32 watched_heartbeat;

/* Request one SIGALRM after this many nanoseconds, or cancel the request with 0. */
static void
SetTimer(int64 ns)
{
	int64 us = (ns + NS_PER_USEC - 1) / NS_PER_USEC;
	struct itimerval timer = {.it_value = {.tv_sec = us / 1000000, .tv_usec = us % 1000000}};

	setitimer(ITIMER_REAL, &timer, NULL);
}

/* Set the timer for the earliest event that is due. */
static void
ScheduleAlarm(void)
{
	int64 now = NowNs();

	if (RunStopped(MyRun))
	{
		alarm_due = now + repeat_interval;
		repeat_interval = Min(2 * repeat_interval, MAX_REPEAT_INTERVAL);
	}
	else
	{
		alarm_due = Min(deadline, watch_due);
		alarm_due = Min(alarm_due, warm_due);
		if (short_slices > 0)
			alarm_due = Min(alarm_due, now + SHORT_SLICE);
	}
	SetTimer(Max(alarm_due - now, 1));
}

/*
 * Fail the run if several checks in a row find that our heartbeat has not changed, and
 * that we may be in a wait that would end in the server's PANIC.
 */
static void
RunWatchdog(const LockType *type, int64 now)
{
	uint32 heartbeat = *MyLoop->waiter.heartbeat;

	if (heartbeat == watched_heartbeat && type->may_panic())
		stuck_checks++;
	else
		stuck_checks = 0;
	if (stuck_checks >= MAX_STUCK_CHECKS)
		FailRun(MyRun, FAILURE_STARVED, MyIndex);
	watched_heartbeat = heartbeat;
	watch_due = now + WATCH_INTERVAL;
}

/*
 * Handle an alarm during the warm-up, by yielding or by ending the warm-up.  Returns
 * the current time, since a yield may have taken long.
 */
static int64
WarmUp(int64 now)
{
	if (now < warm_due && short_slices > 0)
	{
		short_slices--;
		sched_yield();
		now = NowNs();
	}
	if (now >= warm_due)
	{
		warm_due = PG_INT64_MAX;
		short_slices = 0;
		BeginUsage(&MyLoop->waiter);
		EndWarmUp(MyRun, NowNs());
	}
	return now;
}

/* Do whatever is due when a signal arrives during the timed section. */
static void
InterruptTimedSection(int signal)
{
	const LockType *type = LockTypeOf(&MyRun->request.strategy);
	int64 now = NowNs();

	if (signal == SIGALRM && now < alarm_due)
		FailRun(MyRun, FAILURE_STRAY_SIGNAL, MyIndex);
	if (warm_due != PG_INT64_MAX)
		now = WarmUp(now);
	if (now >= deadline)
		ExpireRun(MyRun, now);
	if (now >= watch_due)
		RunWatchdog(type, now);
	if (RunFailure(MyRun, NULL) && type->may_panic && type->may_panic())
	{
		/*
		 * rescue() may sleep until after the timer expires.  SIGALRM is blocked in
		 * this handler, so it would be pending when we return, and we would be called
		 * again before the interrupted code had executed a single instruction.  To
		 * avoid that, stop the timer now, and set it again afterwards.
		 */
		SetTimer(0);
		type->rescue(MyLoop->lock->state);
	}
	ScheduleAlarm();
}

static void
HandleSignal(int signal)
{
	int saved_errno = errno;

	if (signal == SIGTERM)
	{
		MyRun->slots[MyIndex].answered = true;
		FailRun(MyRun, FAILURE_TERMINATED, MyIndex);
		repeat_interval = FIRST_REPEAT_INTERVAL;
	}
	if (MyLoop)
		InterruptTimedSection(signal);
	errno = saved_errno;
}

/* Install the handler for SIGTERM and SIGALRM.  Other signals stay blocked, unless fatal. */
void
TakeOverSignals(Run *run, int worker)
{
	/* We cannot use pqsignal(), whose SA_RESTART would resume an interrupted wait. */
	struct sigaction action = {.sa_handler = HandleSignal};

	MyRun = run;
	MyIndex = worker;

	sigemptyset(&action.sa_mask);
	sigaddset(&action.sa_mask, SIGTERM);
	sigaddset(&action.sa_mask, SIGALRM);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGALRM, &action, NULL);

	/* A spinning worker would not notice the postmaster's death otherwise. */
#ifdef __linux__
	prctl(PR_SET_PDEATHSIG, (unsigned long) SIGTERM, 0UL, 0UL, 0UL);
#endif
	if (!PostmasterIsAliveInternal())
		FailRun(run, FAILURE_TERMINATED, worker);

	/* On a few systems, a latch cannot wake us while its signal is blocked. */
	if (!sigismember(&UnBlockSig, SIGURG))
		sigaddset(&action.sa_mask, SIGURG);
	sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

/* Start the timer.  Call this just before the timed section, once the run has a start time. */
void
StartAlarm(LoopState *loop)
{
	bool watch = LockTypeOf(&MyRun->request.strategy)->may_panic != NULL;
	bool warms_up = MyRun->request.warm_up > 0;

	deadline = RunDeadline(MyRun);
	warm_due = warms_up ? deadline - MyRun->request.duration : PG_INT64_MAX;
	short_slices = warms_up ? SHORT_SLICES : 0;
	watch_due = watch ? NowNs() + WATCH_INTERVAL : PG_INT64_MAX;
	repeat_interval = FIRST_REPEAT_INTERVAL;
	stuck_checks = 0;
	watched_heartbeat = *loop->waiter.heartbeat;
	pg_compiler_barrier();
	MyLoop = loop;
	ScheduleAlarm();
}

void
StopAlarm(void)
{
	MyLoop = NULL;
	SetTimer(0);
}

/* Block all signals.  The handler uses the segment, so this must come before it is unmapped. */
void
BlockSignals(void)
{
	sigprocmask(SIG_SETMASK, &BlockSig, NULL);
}

/*-------------------------------------------------------------------------
 *
 * signals.c
 *	  A worker's signals: the warm-up, the deadline, termination, and a watchdog.
 *
 * Every worker sets its own alarm for the run's deadline.  Whichever is on a
 * CPU at that moment stops the run, however many others are queueing for one,
 * and the same alarm wakes those that are asleep.
 *
 * No handler exits or raises an error, because it may have interrupted the
 * holder of a lock.  Handlers change the run's state, and the loop notices.
 *
 * A signal cuts a sleep short, and the server counts that sleep towards its
 * stuck-spinlock PANIC all the same.  So alarms are few, and all other signals
 * are blocked.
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
 * A waiter may see that the run goes on, then handle the alarm that stops it,
 * and only then enter a sleep that nobody will end.  So after the stop the
 * alarm is repeated, at intervals that double.
 */
#define FIRST_NUDGE (20 * NS_PER_MSEC)
#define MAX_NUDGE NS_PER_SEC

/*
 * With more workers than CPUs, a lock's steady state comes only once workers have
 * lost their CPUs at bad moments: a queue lock runs at full speed until a waiter does,
 * and crawls from then on.  That can take dozens of the kernel's time slices.  So in a
 * warm-up each worker has a few very short ones, at whose end it yields.
 */
#define SHORT_SLICE (200 * NS_PER_USEC)
#define SHORT_SLICES 6

/* The watchdog gives up after 20 to 25 s; the PANIC would take about 140. */
#define WATCH_INTERVAL (5 * NS_PER_SEC)
#define WATCH_STRIKES 4

static Run *MyRun;
static int MyIndex;
static LoopState *volatile MyLoop; /* NULL outside the timed section */

/* Set before a run's first alarm, and used by the handler alone from then on. */
static int64 deadline;
static int64 alarm_due;
static int64 warm_due;
static int short_slices; /* that are left */
static int64 watch_due;
static int64 nudge;
static int strikes;
static uint32 watched_heartbeat;

static void
SetTimer(int64 ns)
{
	int64 us = (ns + NS_PER_USEC - 1) / NS_PER_USEC;
	struct itimerval timer = {.it_value = {.tv_sec = us / 1000000, .tv_usec = us % 1000000}};

	setitimer(ITIMER_REAL, &timer, NULL);
}

static void
ScheduleAlarm(void)
{
	int64 now = NowNs();

	if (RunStopped(MyRun))
	{
		alarm_due = now + nudge;
		nudge = Min(2 * nudge, MAX_NUDGE);
	}
	else
		alarm_due = Min(Min(deadline, watch_due),
						Min(warm_due, short_slices > 0 ? now + SHORT_SLICE : PG_INT64_MAX));
	SetTimer(Max(alarm_due - now, 1));
}

/*
 * Fail the run if, at several looks in a row, our heartbeat has stood still
 * and we may have been in a wait that ends in the server's PANIC.
 */
static void
Watch(const LockType *type, int64 now)
{
	uint32 heartbeat = *MyLoop->waiter.heartbeat;

	strikes = heartbeat == watched_heartbeat && type->may_panic() ? strikes + 1 : 0;
	if (strikes >= WATCH_STRIKES)
		FailRun(MyRun, FAILURE_STARVED, MyIndex);
	watched_heartbeat = heartbeat;
	watch_due = now + WATCH_INTERVAL;
}

/* Returns the time, since we may have been without a CPU for long. */
static int64
WarmUp(int64 now)
{
	if (now < warm_due && short_slices-- > 0)
	{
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
		Watch(type, now);
	if (RunFailure(MyRun, NULL) && type->may_panic && type->may_panic())
	{
		/*
		 * A rescue may sleep for longer than the timer has left.  SIGALRM is
		 * blocked in this handler, so it would be pending when we return, and
		 * bring us straight back here, before the interrupted code could take
		 * a single step.  So stop the timer, and set it again afterwards.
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
		nudge = FIRST_NUDGE;
	}
	if (MyLoop)
		InterruptTimedSection(signal);
	errno = saved_errno;
}

/* Handle SIGTERM and SIGALRM, and leave all else blocked but the fatal ones. */
void
TakeOverSignals(Run *run, int worker)
{
	/* Not pqsignal(): its SA_RESTART would put a woken waiter back to sleep. */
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

/* Call once the run has its start time, just before the timed section. */
void
StartAlarm(LoopState *loop)
{
	bool watch = LockTypeOf(&MyRun->request.strategy)->may_panic != NULL;
	bool warms_up = MyRun->request.warm_up > 0;

	deadline = RunDeadline(MyRun);
	warm_due = warms_up ? deadline - MyRun->request.duration : PG_INT64_MAX;
	short_slices = warms_up ? SHORT_SLICES : 0;
	watch_due = watch ? NowNs() + WATCH_INTERVAL : PG_INT64_MAX;
	nudge = FIRST_NUDGE;
	strikes = 0;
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

/* The handlers use the segment, so this must precede unmapping it. */
void
BlockSignals(void)
{
	sigprocmask(SIG_SETMASK, &BlockSig, NULL);
}

/*-------------------------------------------------------------------------
 *
 * holds.c
 *	  Times a sample of the holds of LWLocks and of pages' locks.
 *
 * Holds are timed by a clock that leaves out our own work: it is paused while we take a sample,
 * and set back for each call that we count.  Otherwise a hold would grow with every lock that is
 * taken within it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "port/clock.h"
#include "port/cpus.h"
#include "profile/counters.h"

/* Exclusive holds of over this many nanoseconds are sampled more often. */
#define SHORT_HOLD 120.0

/*
 * A sample costs about a microsecond, and a process has a budget of one per NS_PER_SAMPLE.  If it
 * takes more, its periods grow, and with EXCESS_TO_DOUBLE samples too many they have doubled.
 */
#define NS_PER_SAMPLE 250000.0
#define EXCESS_TO_DOUBLE 200

/*
 * The kernel reports CPU time in microseconds, so we cannot tell whether a shorter hold was
 * preempted.
 */
#define SHORTEST_CHECKED (4 * NS_PER_USEC)

#define MAX_HOLDS 200 /* the most LWLocks that a process may have */

/* How this process has been scheduled so far.  Times are in nanoseconds. */
typedef struct Usage
{
	int64 running;
	int64 queued; /* ready to run; -1 if that was not read */
	int64 sleeps;
	int64 lock_waits;
} Usage;

typedef struct Hold
{
	const volatile void *lock;
	Sample sample;
	double began;
	Usage usage;
} Hold;

int64 LockWaits;
int TimedHolds;
bool Paused;

static Hold Holds[MAX_HOLDS];
static int64 CountedCalls;
static int64 PausedAt;
static double PausedFor;
static int SavedErrno;

void
PauseHolds(void)
{
	PausedAt = NowNs();
	Paused = true;
	SavedErrno = errno;
}

void
ResumeHolds(void)
{
	errno = SavedErrno;
	Paused = false;
	PausedFor += (double) (NowNs() - PausedAt) + Profile->pause_cost;
}

int64
TimePaused(void)
{
	return (int64) PausedFor;
}

/* Read the clock by which holds are timed.  It must be paused. */
static double
HoldClock(void)
{
	return (double) PausedAt - PausedFor - (double) CountedCalls * Profile->call_cost;
}

static Usage
ReadUsage(bool with_queue)
{
	static int queue_file = -1;
	struct rusage usage;

	if (with_queue && queue_file < 0)
		queue_file = OpenQueueTime();
	getrusage(RUSAGE_SELF, &usage);
	return (Usage){.running = CpuTime(&usage),
				   .queued = with_queue ? ReadQueueTime(queue_file) : -1,
				   .sleeps = usage.ru_nvcsw,
				   .lock_waits = LockWaits};
}

/*
 * Return the length of a hold, less the time that the lock is not to blame for: that in which the
 * holder was preempted, or the hypervisor had its CPU, or it waited for another LWLock.  If the
 * holder sleeps for a reason of its own, as for I/O, that sleep counts, but its wait for a CPU
 * afterwards does not.
 */
static double
TimeUsed(const Hold *hold, double whole)
{
	const Usage *then = &hold->usage;
	Usage now = ReadUsage(then->queued >= 0);
	bool has_slept_by_itself = now.sleeps - then->sleeps > now.lock_waits - then->lock_waits;

	if (!has_slept_by_itself)
		return (double) (now.running - then->running);
	hold->sample.site->sleeps = true;
	return whole - (double) (now.queued - then->queued);
}

/*
 * Return the length of a hold that ends now.  If the holder lost some time, the true length lies
 * between the elapsed time and the result of TimeUsed().  From that range we take the value
 * nearest to the mean of the site's undisturbed holds.
 */
static double
HoldLength(const Hold *hold)
{
	CallSite *site = hold->sample.site;
	double whole = HoldClock() - hold->began;
	double used = whole < SHORTEST_CHECKED ? whole : TimeUsed(hold, whole);
	double usual;

	if (whole - used < SHORTEST_CHECKED && !site->sleeps)
	{
		site->undisturbed_holds++;
		site->undisturbed_time += whole;
	}
	usual = site->undisturbed_time / (double) Max(site->undisturbed_holds, 1);
	return Min(Max(usual, used), whole);
}

/* Charge a sample to this process's budget.  Returns the factor by which periods must grow. */
static double
PeriodFactor(void)
{
	static int64 last_sample;
	static double excess;
	double earned = (double) (PausedAt - last_sample) / NS_PER_SAMPLE;

	excess = Max(excess + 1 - earned, 0);
	last_sample = PausedAt;
	return 1 + excess / EXCESS_TO_DOUBLE;
}

/*
 * Note an acquisition, and sample it if that is due.  A spinlock's release is inline, so its
 * sample has no hold.
 */
void
NoteAcquisition(CallSite *site, const volatile void *lock)
{
	bool is_shared = site->key.access == ACCESS_SHARED;
	bool is_spinlock = site->key.access == ACCESS_SPIN;
	bool is_followed = Profile->follows_clients && !is_shared;
	bool is_due = site->count >= site->next_sample;
	Identity identity = {0};
	bool follows;

	if (!is_due && !is_followed)
		return;

	PauseHolds();
	if (is_followed || is_spinlock)
		identity = IdentifyLock(site, lock);
	follows = is_followed && FollowsAnotherClient(&identity);
	if (is_due)
	{
		double period = PeriodFactor() * UsualPeriod(site, is_shared ? INFINITY : SHORT_HOLD);
		Sample sample = ChooseSample(site, period, follows);

		/* The array can fill up only if there are releases that we do not see. */
		TimedHolds %= MAX_HOLDS;
		if (is_spinlock)
			RecordSample(sample, &identity, 0);
		else
			Holds[TimedHolds++] = (Hold){lock, sample, HoldClock(), ReadUsage(site->sleeps)};
	}
	ResumeHolds();
}

/*
 * This is called for every acquisition and release while some hold is being timed.  If that is a
 * hold of the same lock, it ends here.  After an acquisition it is not recorded, since we must
 * have missed its release.
 */
void
NoteCall(const volatile void *lock, bool released)
{
	Hold *hold = Holds + TimedHolds - 1;

	CountedCalls += !Paused;
	while (hold > Holds && hold->lock != lock)
		hold--;
	if (hold->lock != lock)
		return;

	PauseHolds();
	if (released)
	{
		double length = HoldLength(hold);
		Identity identity = IdentifyLock(hold->sample.site, lock);

		RecordSample(hold->sample, &identity, length);
	}
	*hold = Holds[--TimedHolds];
	ResumeHolds();
}

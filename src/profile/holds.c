/*-------------------------------------------------------------------------
 *
 * holds.c
 *	  Chooses the acquisitions to sample, times their holds, and records them by lock.
 *
 * Holds are timed by a clock that leaves out our own work: it is paused while we take a sample,
 * and set back for each call that we count.  Otherwise a hold would grow with every lock that is
 * taken within it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"

#include "port/clock.h"
#include "port/cpus.h"
#include "profile/counters.h"
#include "shared/prng.h"

/*
 * A site's period is the mean number of calls between two samples, each of which costs about a
 * microsecond.  A site that is seldom called needs samples too, so the period begins at one, and
 * grows by one with every CALLS_PER_STEP calls.
 *
 * Long and uneven holds matter most.  So where the root mean square of the exclusive holds is over
 * SHORT_HOLD nanoseconds, the period is shorter in proportion.
 */
#define CALLS_PER_STEP 64
#define LONGEST_PERIOD 1000
#define SHORT_HOLD 120.0

/*
 * A process has a budget of one sample per NS_PER_SAMPLE.  If it takes more, its periods grow, and
 * with EXCESS_TO_DOUBLE samples too many they have doubled.
 */
#define NS_PER_SAMPLE 250000.0
#define EXCESS_TO_DOUBLE 200

/*
 * The kernel reports CPU time in microseconds, so we cannot tell whether a shorter hold was
 * preempted.
 */
#define SHORTEST_CHECKED (4 * NS_PER_USEC)

#define MAX_HOLDS 200 /* the most LWLocks that a process may have */
#define MAX_PROBES 8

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
	CallSite *site;
	int64 weight;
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
	hold->site->sleeps = true;
	return whole - (double) (now.queued - then->queued);
}

static double
MeanHold(const CallSite *site)
{
	return site->held / Max(site->weight, 1);
}

/*
 * Return the length of a hold that ends now.  If the holder lost some time, the true length lies
 * between the elapsed time and the result of TimeUsed().  From that range we take the value
 * nearest to the mean of the site's undisturbed holds.
 */
static double
HoldLength(const Hold *hold)
{
	CallSite *site = hold->site;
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

/* Return the pid of the backend for whose client this process works; 0 if there is none. */
static int
MyClient(void)
{
	if (MyProc->lockGroupLeader)
		return MyProc->lockGroupLeader->pid;
	return MyBackendType == B_BACKEND ? MyProcPid : 0;
}

/*
 * Find the entry for these keys.  A new one replaces the nearby entry with the fewest samples, so
 * the busy locks stay however many others there are.  The replaced samples are still in their
 * site's totals.
 */
static Entry *
FindEntry(uint64 lock, int client, int site)
{
	uint32 place = murmurhash32((uint32) (lock ^ lock >> 32) + murmurhash32(site) + client);
	Entry *least = NULL;

	for (uint32 probe = 0; probe < MAX_PROBES; probe++)
	{
		Entry *entry = &MyCounters->entries[(place + probe) % MAX_ENTRIES];

		if (entry->lock == lock && entry->client == client && entry->site == site)
			return entry;
		if (least == NULL || entry->samples < least->samples)
			least = entry;
	}
	*least = (Entry){lock, client, site};
	return least;
}

static void
RecordSample(CallSite *site, const volatile void *lock, int64 weight, double length)
{
	double deviation = length - MeanHold(site);
	Entry *entry;

	site->weight += (double) weight;
	site->held += (double) weight * length;
	site->squares += (double) weight * length * length;
	site->longest = Max(site->longest, (int64) length);
	if (MyClient() == 0)
		return;

	entry = FindEntry(IdentifyLock(lock), MyClient(), (int) (site - MyCounters->sites));
	entry->samples++;
	entry->weight += (double) weight;
	entry->held += (double) weight * length;
	entry->variance += (double) (weight * (weight - 1)) * deviation * deviation;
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
 * Choose the next call to sample.  The gap is random, so that it cannot match a cycle of the load.
 */
static void
ScheduleSample(CallSite *site)
{
	static Prng prng;
	int64 steps = Min(site->count / CALLS_PER_STEP, LONGEST_PERIOD);
	double period = PeriodFactor() * (double) steps;
	double rms_hold = sqrt(site->squares / Max(site->weight, 1));
	int64 gap;

	if (site->access != ACCESS_SHARED && rms_hold > SHORT_HOLD)
		period = period * SHORT_HOLD / rms_hold;
	site->period = 1 + (int32) period;

	/* The gap is from 1 to 2 * period - 1, so its mean is the period. */
	prng += MyProcPid;
	gap = 1 + RandomBelow(&prng, 2 * site->period - 1);
	site->next_sample = site->count + gap;
}

/* Sample this acquisition.  A spinlock's release is inline, so its hold cannot be timed. */
void
BeginSample(CallSite *site, const volatile void *lock)
{
	PauseHolds();
	if (site->access == ACCESS_SPIN)
		RecordSample(site, lock, site->period, 0);
	else
	{
		/* The array can fill up only if there are releases that we do not see. */
		TimedHolds %= MAX_HOLDS;
		Holds[TimedHolds++] =
			(Hold){lock, site, site->period, HoldClock(), ReadUsage(site->sleeps)};
	}
	ScheduleSample(site);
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
		RecordSample(hold->site, lock, hold->weight, HoldLength(hold));
	*hold = Holds[--TimedHolds];
	ResumeHolds();
}

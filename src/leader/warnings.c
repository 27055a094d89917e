/*-------------------------------------------------------------------------
 *
 * warnings.c
 *	  The reasons why a run's figures may mislead.
 *
 * Each check returns a text of the form "what happened; remedy", or NULL.  A trial
 * stores its warnings as plain text, so each is stored as the name of its kind, a
 * colon, and that text.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "facts/machine.h"
#include "leader/warnings.h"

#define MIN_OVERLAP 0.8
#define STARVED_SHARE 0.1 /* of an even share */
#define STARVED_WAIT 0.25 /* of the run */
#define MIN_CPU_SHARE 0.8
#define MAX_QUEUE_SHARE 0.1
#define MAX_STOLEN_SHARE 0.05
#define MAX_WORK_ERROR 0.1
#define MIN_CHECKED_WORK 100 /* ns */
#define MIN_SAMPLES 100
#define MIN_CONTENDED_SHARE 0.01
#define MIN_BARE_CONTENDED_SHARE 0.0001
#define MIN_SPINNING_SHARE 0.25 /* of the CPU time */

/*
 * These are upper estimates of the time for an uncontended acquisition, for one spin
 * with backoff, and for waking an idle CPU.
 */
#define ACQUISITION_ALLOWANCE (2 * NS_PER_USEC)
#define SPIN_ALLOWANCE (10 * NS_PER_USEC)
#define WAKEUP_ALLOWANCE (20 * NS_PER_USEC)

static char *
TooShort(const StressResult *result)
{
	bool timed = result->request.iters == 0;

	/* The clock starts just after the deadline is set, so it may show a little less. */
	if (Max(result->elapsed, timed ? result->request.duration : 0) >=
		ShortestRun(result->request.workers))
		return NULL;
	return psprintf("the run took %.3f ms; use more iters, or a duration of 50ms or more",
					(double) result->elapsed / NS_PER_MSEC);
}

static char *
Unfinished(const StressResult *result)
{
	if (!isnan(result->ns_per_op))
		return NULL;
	return psprintf(
		"the run stopped after %lld acquisitions with %.3g ms of their work still to do, so the time per acquisition is unknown; use a longer duration, or iters",
		(long long) BothModes(&result->total).acquisitions, result->unfinished / NS_PER_MSEC);
}

static char *
LowOverlap(const StressResult *result)
{
	if (result->overlap >= MIN_OVERLAP || result->request.workers == 1)
		return NULL;
	return psprintf(
		"all workers were active together for only %.0f%% of the run; a long duration evens that out",
		floor(100 * result->overlap));
}

/* Could all workers be expected to make the same number of acquisitions? */
static bool
WorkIsEven(const Request *request)
{
	const Workload *workload = &request->workload;

	for (int i = 1; i < request->workers; i++)
		if (ValueFor(&workload->hold, i) != ValueFor(&workload->hold, 0) ||
			ValueFor(&workload->think, i) != ValueFor(&workload->think, 0) ||
			ValueFor(&workload->reads, i) != ValueFor(&workload->reads, 0))
			return false;
	return workload->pick != PICK_OWN || request->workers <= workload->locks ||
		   request->workers % workload->locks == 0;
}

/*
 * Return a lower bound on a worker's longest wait.  If waits were not timed, we take
 * the time that nothing else accounts for, and divide it evenly among the waits.  A
 * hypervisor may also have taken that time, so we count it only if an attempt to get
 * the lock has failed.
 */
static double
LongestWaitAtLeast(const StressResult *result, const Tally *tally)
{
	const Workload *workload = &result->request.workload;
	ModeTally both = BothModes(tally);
	double work = tally->hold + tally->think + result->request.strategy.extra;
	double stall = (double) workload->stall / Max(workload->stall_every, 1);
	double per_acquisition = (1 + MAX_WORK_ERROR) * work + ACQUISITION_ALLOWANCE + stall;
	double active = (double) (tally->end - tally->start - tally->queue_time);
	double unexplained = active - per_acquisition * (double) both.acquisitions;

	if (workload->latency != LATENCY_OFF || LockTypeOf(&result->request.strategy)->hides_waits)
		return (double) both.wait_max;
	return tally->spins > 0 ? unexplained / (double) (both.contended + 1) : 0;
}

static char *
LongWait(const StressResult *result)
{
	if (TooShort(result))
		return NULL;

	for (int i = 0; i < result->request.workers; i++)
	{
		double share = LongestWaitAtLeast(result, &result->tallies[i]) / (double) result->elapsed;

		if (share > STARVED_WAIT)
			return psprintf(
				"worker %d spent at least %.0f%% of the run in one wait, so the others met less contention; compare the wait times too, with latency=on",
				i + 1, floor(100 * share));
	}
	return NULL;
}

static char *
Starved(const StressResult *result)
{
	int workers = result->request.workers;
	double least_share = STARVED_SHARE * (double) result->total.share / workers;
	int starved = 0;

	if (!WorkIsEven(&result->request))
		return LongWait(result);

	/* A worker that started after another had finished is left to LowOverlap(). */
	for (int i = 0; i < workers; i++)
	{
		const Tally *tally = &result->tallies[i];

		if (tally->start <= result->first_end && (double) tally->share < least_share)
			starved++;
	}

	if (starved == 0)
		return NULL;
	return psprintf(
		"%d of %d workers got under a tenth of an even share of the acquisitions, so the others met less contention; compare fairness and wait_max_ns too, or add think time",
		starved, workers);
}

/* Could two workers on different CPUs have contended for the same lock? */
static bool
CouldContend(const StressResult *result)
{
	const Request *request = &result->request;
	const LockType *type = LockTypeOf(&request->strategy);

	if (request->workers == 1 || result->cpus <= 1 || type->is_control || type->hides_waits)
		return false;

	/* Each worker may have a lock to itself. */
	if (request->workload.pick == PICK_OWN && request->workers <= request->workload.locks)
		return false;

	/* Readers do not wait for each other if the lock has a shared mode. */
	return !type->has_shared_mode || result->total.modes[MODE_WRITE].acquisitions > 0;
}

/*
 * Explain why few acquisitions had to wait, and give the remedy.  Either the workers
 * seldom want the lock at the same time, or a waiter never finds it free and goes to
 * sleep.  The latter happens when moving the lock's cache line between CPUs takes
 * longer than the holder's think time.
 */
static const char *
WhyFewWaited(const StressResult *result)
{
	double available = (double) result->elapsed * Min(result->request.workers, result->cpus);

	if (result->total.sleeps > 0 && (double) result->total.cpu_time < MIN_CPU_SHARE * available)
		return "and those slept while the others had the lock to themselves; use a longer think time, so that a waiter can find the lock free";
	if (result->request.workload.locks > 1)
		return "so this says little about waiting; use fewer locks, and a think time about as long as the hold time";
	return "so this says little about waiting; use a think time about as long as the hold time";
}

/*
 * Do the spins, and the CPU time that the work does not account for, both say that
 * much of the run was waiting?
 */
static bool
SpunForLong(const StressResult *result)
{
	double cpu_time = (double) result->total.cpu_time;
	double work = 0;

	for (int i = 0; i < result->request.workers; i++)
	{
		const Tally *tally = &result->tallies[i];

		work += (tally->hold + tally->think + result->request.strategy.extra) *
				(double) BothModes(tally).acquisitions;
	}
	return Min((double) result->total.spins * SPIN_ALLOWANCE, cpu_time - work) >
		   MIN_SPINNING_SHARE * cpu_time;
}

/*
 * Warn if few acquisitions had to wait, unless some worker was waiting for most of the
 * time.  That is the case if a worker starved, or if the few waits were long.  With no
 * busy work the threshold is lower, since one worker may then take the lock thousands
 * of times in a row while the others wait.
 */
static char *
BarelyContended(const StressResult *result)
{
	ModeTally both = BothModes(&result->total);
	double least =
		LongestWork(&result->request) > 0 ? MIN_CONTENDED_SHARE : MIN_BARE_CONTENDED_SHARE;

	if (!CouldContend(result) || Starved(result) || SpunForLong(result) ||
		(double) both.contended >= least * (double) both.acquisitions)
		return NULL;
	return psprintf("only %lld of %lld acquisitions had to wait, %s", (long long) both.contended,
					(long long) both.acquisitions, WhyFewWaited(result));
}

static char *
Oversubscribed(const StressResult *result)
{
	if (result->request.workers <= result->cpus)
		return NULL;
	return psprintf(
		"%d workers ran on %d CPU%s, so this measures the kernel's scheduler too; use at most %d to measure the lock alone",
		result->request.workers, result->cpus, result->cpus == 1 ? "" : "s", result->cpus);
}

static char *
Siblings(const StressResult *result)
{
	/* With cpus=siblings, the user has asked for workers to share cores. */
	if (result->shared_core.first == 0 || result->request.workload.cpus.order == CPUS_SIBLINGS)
		return NULL;
	return psprintf(
		"workers %d and %d were on two threads of one core while another core was free; use cpus=cores",
		result->shared_core.first, result->shared_core.second);
}

/*
 * Warn if a worker waited for a CPU for longer than its wake-ups explain, although
 * there was a CPU for each worker.  If the kernel does not report the time in its run
 * queue, we can still judge a worker that never slept, by its CPU time.
 */
static char *
BusyMachine(const StressResult *result)
{
	if (Oversubscribed(result) || TooShort(result))
		return NULL;

	for (int i = 0; i < result->request.workers; i++)
	{
		const Tally *tally = &result->tallies[i];
		double active = (double) (tally->end - tally->start);
		double missed = (double) (tally->queue_time - tally->voluntary_switches * WAKEUP_ALLOWANCE);

		if (tally->voluntary_switches == 0 && (double) tally->cpu_time < MIN_CPU_SHARE * active)
			missed = Max(missed, active - (double) tally->cpu_time);

		/* All workers were woken together, so one that started late was waiting for a CPU. */
		missed = Max(missed, 0) + (double) (tally->start - result->start);
		if (missed > MAX_QUEUE_SHARE * (double) result->elapsed)
			return psprintf(
				"worker %d had to wait for a CPU for %.0f%% of the run; stop other work, or pin the workers with cpus=cores",
				i + 1, Min(floor(100 * missed / (double) result->elapsed), 100));
	}
	return NULL;
}

static char *
Throttled(const StressResult *result)
{
	if (result->interference.throttlings <= 0)
		return NULL;
	return pstrdup(
		"the server's cgroup, or one above it, ran out of CPU quota; raise the quota or use fewer workers");
}

static char *
Stolen(const StressResult *result)
{
	if (result->interference.stolen_share < MAX_STOLEN_SHARE)
		return NULL;
	return psprintf(
		"the hypervisor took %.0f%% of the time of CPU %d; repeat the run, or use a dedicated host",
		100 * result->interference.stolen_share, result->interference.stolen_cpu);
}

static char *
Miscalibrated(const StressResult *result)
{
	const Workload *workload = &result->request.workload;
	double achieved = result->total.hold + result->total.think;
	double asked = 0;

	for (int i = 0; i < result->request.workers; i++)
		asked += (double) ValueFor(&workload->hold, i) + ValueFor(&workload->think, i);

	if (workload->loops_per_us != 0 || asked < MIN_CHECKED_WORK * result->request.workers ||
		fabs(achieved - asked) <= MAX_WORK_ERROR * asked)
		return NULL;
	return psprintf(
		"busy work took %.0f%% of the time asked for; fix the CPU's frequency, or start again with a new connection, which calibrates anew",
		100 * achieved / asked);
}

static char *
FewSamples(const StressResult *result)
{
	int64 samples = BothModes(&result->total).samples;

	if (result->request.workload.latency == LATENCY_OFF || samples >= MIN_SAMPLES)
		return NULL;
	return psprintf("the percentiles are based on only %lld acquisitions; use a longer run",
					(long long) samples);
}

static char *
LostUpdates(const StressResult *result)
{
	if (result->lost_updates == 0)
		return NULL;
	return pstrdup("the lock let two workers in at once; use its figures only as a control");
}

/* Warn if the server has another minor version, whose spinlock macros may differ from ours. */
static char *
StaleBuild(const StressResult *result)
{
	if (result->server_version == PG_VERSION_NUM)
		return NULL;
	return psprintf(
		"spinstress was compiled with the spinlock macros of PostgreSQL %d.%d, but the server is %d.%d; build and install it again",
		PG_VERSION_NUM / 10000, PG_VERSION_NUM % 10000, result->server_version / 10000,
		result->server_version % 10000);
}

static char *
AssertionBuild(const StressResult *result)
{
#ifdef USE_ASSERT_CHECKING
	return pstrdup(
		"the server's assertions distort the cost of its locks; build without --enable-cassert");
#else
	return NULL;
#endif
}

static char *
UnoptimisedBuild(const StressResult *result)
{
	if (IsOptimised())
		return NULL;
	return pstrdup(
		"the server or spinstress was compiled with -O0 or no -O flag, which can reverse a ranking; build both with -O2, under meson with -Dc_args=-O2");
}

/*
 * Saved trials contain these names, so none of them may change.  A kind without a
 * check function is raised by the command.
 */
static const struct
{
	const char *name;
	char *(*check)(const StressResult *result);
	WarningEffect effect;
} Kinds[] = {
	{"lost updates", LostUpdates, EFFECT_VOIDS},
	{"too short to time", TooShort, EFFECT_WEAKENS},
	{"too few acquisitions", Unfinished, EFFECT_WEAKENS},
	{"low overlap", LowOverlap, EFFECT_WEAKENS},
	{"starved worker", Starved, EFFECT_WEAKENS},
	{"barely contended", BarelyContended, EFFECT_WEAKENS},
	{"more workers than CPUs", Oversubscribed, EFFECT_OVERSUBSCRIBED},
	{"shared core", Siblings, EFFECT_WEAKENS},
	{"busy machine", BusyMachine, EFFECT_DISTURBED},
	{"throttled", Throttled, EFFECT_DISTURBED},
	{"steal time", Stolen, EFFECT_DISTURBED},
	{"CPU speed changed", Miscalibrated, EFFECT_WEAKENS},
	{"few samples", FewSamples, EFFECT_HARMLESS},
	{"stale build", StaleBuild, EFFECT_BAD_BUILD},
	{"assertion build", AssertionBuild, EFFECT_BAD_BUILD},
	{"unoptimised build", UnoptimisedBuild, EFFECT_BAD_BUILD},
	{"load not measurable", NULL, EFFECT_NOT_MEASURABLE},
};

static List *
ApplyChecks(const StressResult *result, bool only_of_build)
{
	List *warnings = NIL;

	for (size_t i = 0; i < lengthof(Kinds); i++)
	{
		char *text;

		if (Kinds[i].check == NULL || (only_of_build && Kinds[i].effect != EFFECT_BAD_BUILD))
			continue;
		text = Kinds[i].check(result);
		if (text)
			warnings = lappend(warnings, psprintf("%s: %s", Kinds[i].name, text));
	}
	return warnings;
}

/* List the warnings of a run, as strings. */
List *
ListWarnings(const StressResult *result)
{
	return ApplyChecks(result, false);
}

/* List the warnings about the build, which apply to every run on this server, even pgbench's. */
List *
ListBuildWarnings(void)
{
	StressResult *result = palloc0(sizeof(StressResult));

	result->server_version = ServerVersion();
	return ApplyChecks(result, true);
}

/* Return the effect of a kind.  One that is unknown, as from a later version, weakens a verdict. */
WarningEffect
EffectOfWarning(const char *kind)
{
	for (size_t i = 0; i < lengthof(Kinds); i++)
		if (strcmp(Kinds[i].name, kind) == 0)
			return Kinds[i].effect;
	return EFFECT_WEAKENS;
}

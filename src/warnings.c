/*-------------------------------------------------------------------------
 *
 * warnings.c
 *	  The reasons why a run's figures may mislead.
 *
 * Each reads "kind: what happened; remedy".  Reports group them by kind.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "result.h"

#define MIN_ELAPSED (10 * NS_PER_MSEC)
#define MIN_OVERLAP 0.8
#define STARVED_SHARE 0.1 /* of an even share */
#define MIN_CPU_SHARE 0.8
#define MAX_STOLEN_SHARE 0.05
#define MAX_WORK_ERROR 0.1
#define MIN_CHECKED_WORK 100 /* ns */
#define MIN_SAMPLES 100

static char *
TooShort(const Result *result)
{
	if (result->elapsed >= MIN_ELAPSED)
		return NULL;
	return psprintf("too short to time: the run took %.3f ms; use more iters, or a duration of 50ms or more",
					(double) result->elapsed / NS_PER_MSEC);
}

static char *
LowOverlap(const Result *result)
{
	if (result->overlap >= MIN_OVERLAP || result->request.workers == 1)
		return NULL;
	return psprintf("low overlap: all workers were active together for only %.0f%% of the run; give a duration, or a longer one",
					floor(100 * result->overlap));
}

static char *
Starved(const Result *result)
{
	int workers = result->request.workers;
	int starved = 0;

	/* One that began after another had finished is a matter of overlap. */
	for (int i = 0; i < workers; i++)
		if (result->tallies[i].start <= result->first_end &&
			(double) result->tallies[i].share < STARVED_SHARE * (double) result->total.share / workers)
			starved++;

	if (starved == 0)
		return NULL;
	return psprintf("starved worker: %d of %d got under a tenth of an even share, which flatters throughput; judge by fairness and wait_max_ns too, or add think time",
					starved, workers);
}

static char *
Crowded(const Result *result)
{
	if (result->request.workers <= result->cpus)
		return NULL;
	return psprintf("more workers than CPUs: %d on %d, so this measures the scheduler too; use at most %d to measure the lock alone",
					result->request.workers, result->cpus, result->cpus);
}

/* Workers that never chose to sleep should have had their CPUs all the time. */
static char *
SharedCpu(const Result *result)
{
	for (int i = 0; i < result->request.workers && !Crowded(result) && !TooShort(result); i++)
	{
		const Tally *tally = &result->tallies[i];
		double active = (double) (tally->end - tally->start);

		if (tally->voluntary_switches == 0 && (double) tally->cpu_time < MIN_CPU_SHARE * active)
			return psprintf("busy machine: worker %d had a CPU for only %.0f%% of its time; stop other work, or pin the workers with cpus=all",
							i + 1, floor(100 * (double) tally->cpu_time / active));
	}
	return NULL;
}

static char *
Throttled(const Result *result)
{
	if (result->interference.throttlings <= 0)
		return NULL;
	return pstrdup("throttled: the server's cgroup ran out of CPU quota; raise the quota or use fewer workers");
}

static char *
Stolen(const Result *result)
{
	const Interference *interference = &result->interference;

	/* One tick may be the rounding of a much shorter time. */
	if (interference->stolen_ticks < 2 ||
		(double) interference->stolen_ticks < MAX_STOLEN_SHARE * (double) interference->ticks)
		return NULL;
	return psprintf("steal time: the hypervisor took %.0f%% of the CPUs' time; repeat the run, or use a dedicated host",
					100 * (double) interference->stolen_ticks / (double) interference->ticks);
}

static char *
Miscalibrated(const Result *result)
{
	const Workload *workload = &result->request.workload;
	double asked = (double) workload->hold + workload->think;
	double achieved = (result->total.hold + result->total.think) / result->request.workers;

	if (workload->loops_per_us != 0 || asked < MIN_CHECKED_WORK ||
		fabs(achieved - asked) <= MAX_WORK_ERROR * asked)
		return NULL;
	return psprintf("CPU speed changed: busy work took %.0f%% of the time asked for; fix the CPU's frequency, or reconnect to calibrate again",
					100 * achieved / asked);
}

static char *
FewSamples(const Result *result)
{
	if (result->request.workload.latency == LATENCY_OFF || result->total.samples >= MIN_SAMPLES)
		return NULL;
	return psprintf("few samples: the percentiles rest on %lld waits; use latency=all or a longer run",
					(long long) result->total.samples);
}

static char *
LostUpdates(const Result *result)
{
	if (result->lost_updates == 0)
		return NULL;
	return pstrdup("lost updates: the lock let two workers in at once; use its figures only as a control");
}

static char *
AssertionBuild(const Result *result)
{
#ifdef USE_ASSERT_CHECKING
	return pstrdup("assertion build: the server's checks distort its locks' cost; build without --enable-cassert");
#else
	return NULL;
#endif
}

/* A list of strings. */
List *
ListWarnings(const Result *result)
{
	static char *(*const checks[])(const Result *) = {
		LostUpdates, TooShort, LowOverlap, Starved, Crowded, SharedCpu,
		Throttled, Stolen, Miscalibrated, FewSamples, AssertionBuild};
	List *warnings = NIL;

	for (size_t i = 0; i < lengthof(checks); i++)
	{
		char *warning = checks[i](result);

		if (warning)
			warnings = lappend(warnings, warning);
	}
	return warnings;
}

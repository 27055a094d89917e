/*-------------------------------------------------------------------------
 *
 * usage.c
 *	  Measures a worker's CPU time, context switches, spins and sleeps.
 *
 * These figures grow during a wait, and a worker may be in the middle of one when the
 * warm-up ends.  So we keep running totals, which the SIGALRM handler can read at that
 * moment, and subtract them from the totals at the end.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/resource.h>

#include "port/cpus.h"
#include "worker/usage.h"

typedef struct Totals
{
	int cpu;
	int64 queue_time;
	struct rusage kernel;
	uint64 spins;
	uint64 sleeps;
} Totals;

static int QueueFile = -1;
static Totals Before;

/* Open the file that ReadTotals() needs.  Call this once, when the worker starts. */
void
OpenUsage(void)
{
	QueueFile = OpenQueueTime();
}

static Totals
ReadTotals(const Waiter *me)
{
	Totals totals = {CurrentCpu(), ReadQueueTime(QueueFile), .spins = me->spins,
					 .sleeps = me->sleeps};

	getrusage(RUSAGE_SELF, &totals.kernel);
	return totals;
}

/* Start measuring.  A second call, at the end of the warm-up, starts again from zero. */
void
BeginUsage(const Waiter *me)
{
	Before = ReadTotals(me);
}

/* Store what has been used since BeginUsage() in a tally. */
void
EndUsage(const Waiter *me, Tally *tally)
{
	Totals after = ReadTotals(me);

	tally->first_cpu = Before.cpu;
	tally->cpu = after.cpu;
	tally->queue_time = after.queue_time - Before.queue_time;
	tally->cpu_time = CpuTime(&after.kernel) - CpuTime(&Before.kernel);
	tally->voluntary_switches = after.kernel.ru_nvcsw - Before.kernel.ru_nvcsw;
	tally->involuntary_switches = after.kernel.ru_nivcsw - Before.kernel.ru_nivcsw;
	tally->minor_faults = after.kernel.ru_minflt - Before.kernel.ru_minflt;
	tally->major_faults = after.kernel.ru_majflt - Before.kernel.ru_majflt;
	tally->spins = (int64) (after.spins - Before.spins);
	tally->sleeps = (int64) (after.sleeps - Before.sleeps);
}

/*-------------------------------------------------------------------------
 *
 * usage.c
 *	  What a worker uses up while the clock runs.
 *
 * These figures grow during a wait, and a worker may be in one when the warm-up
 * ends.  So they are running totals, which its alarm handler can read at that moment.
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

/* Once in a worker's life. */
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

/* A second call takes the place of the first. */
void
BeginUsage(const Waiter *me)
{
	Before = ReadTotals(me);
}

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

/*-------------------------------------------------------------------------
 *
 * interference.c
 *	  CPU time that other work, a cgroup quota or a hypervisor withholds from a run.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "facts/cgroup.h"
#include "facts/interference.h"
#include "port/clock.h"
#include "port/sysfile.h"

/* Steal is the eighth state in /proc/stat; the later ones repeat earlier. */
#define STEAL_COLUMN 8

/* One tick may be the rounding of a much shorter time. */
#define MIN_STOLEN_TICKS 2

void
ReadKernelCounters(const char *root, KernelCounters *counters)
{
	char *line = ReadSystemFile(root, "/proc/stat");

	*counters = (KernelCounters){NowNs(), CountThrottlings(root)};
	while (line && (line = strstr(line, "\ncpu")) != NULL)
	{
		unsigned long cpu = strtoul(line + strlen("\ncpu"), &line, 10);

		for (int column = 1; cpu < MAX_CPUS && column <= STEAL_COLUMN; column++)
		{
			counters->cpus[cpu].stolen = strtoll(line, &line, 10);
			counters->cpus[cpu].all += counters->cpus[cpu].stolen;
		}
	}
}

/*
 * Return the interference on these CPUs since the counters were read, and update the
 * counters.  Steal time is judged for each CPU separately, since delaying one lock
 * holder delays all workers.
 */
Interference
InterferenceSince(const char *root, KernelCounters *counters, const Bitmapset *cpus)
{
	KernelCounters before = *counters;
	Interference interference = {0};

	ReadKernelCounters(root, counters);
	interference.throttlings = counters->throttlings - before.throttlings;

	for (int cpu = -1; (cpu = bms_next_member(cpus, cpu)) >= 0 && cpu < MAX_CPUS;)
	{
		int64 stolen = counters->cpus[cpu].stolen - before.cpus[cpu].stolen;
		double share =
			(double) stolen / (double) Max(counters->cpus[cpu].all - before.cpus[cpu].all, 1);

		if (stolen >= MIN_STOLEN_TICKS && share > interference.stolen_share)
		{
			interference.stolen_cpu = cpu;
			interference.stolen_share = share;
		}
	}
	return interference;
}

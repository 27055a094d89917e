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
#include "port/sysfile.h"

/* Steal is the eighth state in /proc/stat; the later ones repeat earlier. */
#define STEAL_COLUMN 8

/* One tick may be the rounding of a much shorter time. */
#define MIN_STOLEN_TICKS 2

typedef struct CpuTicks
{
	int64 all;
	int64 stolen;
} CpuTicks;

KernelCounters
ReadKernelCounters(const char *root)
{
	return (KernelCounters){CountThrottlings(root), ReadSystemFile(root, "/proc/stat")};
}

/* CPUs must be asked for in ascending order, so that *stat is read only once for them all. */
static CpuTicks
TicksOf(const char **stat, int cpu)
{
	char *name = psprintf("\ncpu%d ", cpu);
	char *line = *stat ? strstr(*stat, name) : NULL;
	CpuTicks ticks = {0};

	if (line == NULL)
		return ticks;
	line += strlen(name);
	for (int column = 1; column <= STEAL_COLUMN; column++)
	{
		ticks.stolen = strtoll(line, &line, 10);
		ticks.all += ticks.stolen;
	}
	*stat = line;
	return ticks;
}

/* Steal is judged CPU by CPU, since one holder that is kept waiting holds up all. */
Interference
InterferenceSince(const char *root, KernelCounters before, const Bitmapset *cpus)
{
	KernelCounters now = ReadKernelCounters(root);
	Interference interference = {.throttlings = now.throttlings - before.throttlings};

	for (int cpu = -1; (cpu = bms_next_member(cpus, cpu)) >= 0;)
	{
		CpuTicks first = TicksOf(&before.stat, cpu);
		CpuTicks last = TicksOf(&now.stat, cpu);
		int64 stolen = last.stolen - first.stolen;
		double share = (double) stolen / (double) Max(last.all - first.all, 1);

		if (stolen >= MIN_STOLEN_TICKS && share > interference.stolen_share)
		{
			interference.stolen_cpu = cpu;
			interference.stolen_share = share;
		}
	}
	return interference;
}

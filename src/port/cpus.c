/*-------------------------------------------------------------------------
 *
 * cpus.c
 *	  Which CPUs the workers may use, pinning them, and how long they queue for one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"

#include "port/clock.h"
#include "port/cpus.h"

/* Return the CPUs that workers may use, which are the postmaster's, or NULL if unknown. */
Bitmapset *
AllowedCpus(void)
{
	Bitmapset *allowed = NULL;
#ifdef __linux__
	cpu_set_t set;

	if (sched_getaffinity(PostmasterPid, sizeof(set), &set) == 0)
		for (int cpu = 0; cpu < MAX_CPUS; cpu++)
			if (CPU_ISSET(cpu, &set))
				allowed = bms_add_member(allowed, cpu);
#endif
	return allowed;
}

int
CountAllowedCpus(void)
{
	Bitmapset *allowed = AllowedCpus();

	return allowed ? bms_num_members(allowed) : (int) sysconf(_SC_NPROCESSORS_ONLN);
}

/* Return how many different CPUs this many workers use when they are pinned to a list. */
int
CountUsableCpus(const CpuList *list, int workers)
{
	Bitmapset *used = NULL;

	for (int i = 0; i < Min(list->count, workers); i++)
		used = bms_add_member(used, list->cpus[i]);
	return used ? bms_num_members(used) : CountAllowedCpus();
}

/* Pin this process to a CPU.  With NO_CPU, restore the affinity that it started with. */
void
PinToCpu(int cpu)
{
#ifdef __linux__
	static int pinned_to = NO_CPU;
	static cpu_set_t unpinned;
	cpu_set_t one;
	int rc = 0;

	if (cpu == pinned_to)
		return;
	CPU_ZERO(&one);
	CPU_SET(Max(cpu, 0), &one);
	if (pinned_to == NO_CPU)
		rc = sched_getaffinity(0, sizeof(unpinned), &unpinned);
	if (rc == 0)
		rc = sched_setaffinity(0, sizeof(cpu_set_t), cpu == NO_CPU ? &unpinned : &one);
	if (rc != 0)
		ereport(ERROR,
				errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not pin spinstress worker to CPU %d: %m", cpu));
	pinned_to = cpu;
#endif
}

/* Return the CPU that we are running on, or -1 if that is unknown. */
int
CurrentCpu(void)
{
#ifdef __linux__
	return sched_getcpu();
#else
	return -1;
#endif
}

/* Return the nanoseconds of CPU time that another process has used, or 0 if unknown. */
int64
CpuTimeOf(int pid)
{
#ifdef __linux__
	clockid_t clock;
	struct timespec used;

	if (pid != 0 && clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
		return TimespecNs(used);
#endif
	return 0;
}

/* Open the file for ReadQueueTime(), or return -1.  A worker keeps it open until it exits. */
int
OpenQueueTime(void)
{
	return BasicOpenFile("/proc/self/schedstat", O_RDONLY);
}

/* Return the nanoseconds that this process has spent waiting for a CPU, or 0 if unknown. */
int64
ReadQueueTime(int file)
{
	char text[128];
	ssize_t length = file >= 0 ? pread(file, text, sizeof(text) - 1, 0) : 0;
	const char *second;

	text[Max(length, 0)] = '\0';
	second = strchr(text, ' ');
	return second ? strtoll(second, NULL, 10) : 0;
}

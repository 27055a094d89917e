/*-------------------------------------------------------------------------
 *
 * cpus.c
 *	  Which CPUs the workers may use, and pinning them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sched.h>
#include <unistd.h>

#include "nodes/bitmapset.h"

#include "cpus.h"
#include "options.h"

/* The CPUs that workers inherit from the postmaster; NULL if unknown. */
static Bitmapset *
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

static void
ListCpus(const Bitmapset *set, CpuList *list)
{
	list->count = 0;
	for (int cpu = -1; (cpu = bms_next_member(set, cpu)) >= 0;)
		list->cpus[list->count++] = (int16) cpu;
}

/* Fill in "all", and check that every listed CPU is allowed. */
void
ResolveCpuList(CpuList *list)
{
	Bitmapset *allowed;

	if (!list->all && list->count == 0)
		return;

	allowed = AllowedCpus();
	if (allowed == NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("option \"cpus\" needs Linux, with at most %d CPUs", MAX_CPUS),
				errhint("Leave the option out to run unpinned."));

	if (list->all)
		ListCpus(allowed, list);

	for (int i = 0; i < list->count; i++)
	{
		CpuList valid = {0};

		if (bms_is_member(list->cpus[i], allowed))
			continue;

		ListCpus(allowed, &valid);
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the server is not allowed to use CPU %d", list->cpus[i]),
				errhint("Allowed CPUs: %s.", CpuListText(&valid)));
	}
}

int
CountAllowedCpus(void)
{
	Bitmapset *allowed = AllowedCpus();

	return allowed ? bms_num_members(allowed) : (int) sysconf(_SC_NPROCESSORS_ONLN);
}

/* How many CPUs this many workers can spread over, when pinned to a list. */
int
CountUsableCpus(const CpuList *list, int workers)
{
	Bitmapset *used = NULL;

	for (int i = 0; i < Min(list->count, workers); i++)
		used = bms_add_member(used, list->cpus[i]);
	return used ? bms_num_members(used) : CountAllowedCpus();
}

void
PinToCpu(int cpu)
{
#ifdef __linux__
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set) != 0)
		ereport(ERROR,
				errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("could not pin spinstress worker to CPU %d: %m", cpu));
#endif
}

/* The CPU that we are on, or -1 if there is no telling. */
int
CurrentCpu(void)
{
#ifdef __linux__
	return sched_getcpu();
#else
	return -1;
#endif
}

/*-------------------------------------------------------------------------
 *
 * interference.c
 *	  CPU time that a cgroup quota or a hypervisor withholds from the server.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "interference.h"
#include "sysfile.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

/* Steal is the eighth state in /proc/stat; the later ones repeat earlier. */
#define STEAL_COLUMN 8

/* Our cgroup's directory.  A version 1 cpu controller outranks version 2. */
static char *
FindCgroup(const char *root)
{
	char *text = ReadSystemFile(root, "/proc/self/cgroup");
	char *found = NULL;
	char *rest;

	/* Each line is "number:controllers:path". */
	for (char *line = text ? strtok_r(text, "\n", &rest) : NULL; line; line = strtok_r(NULL, "\n", &rest))
	{
		char *controllers = strchr(line, ':');
		char *path = controllers ? strchr(++controllers, ':') : NULL;

		if (path == NULL)
			continue;
		*path++ = '\0';

		if (strstr(psprintf(",%s,", controllers), ",cpu,"))
			return psprintf(CGROUP_MOUNT "/%s%s", controllers, path);
		if (*controllers == '\0')
			found = psprintf(CGROUP_MOUNT "%s", path);
	}
	return found;
}

/* One cgroup's own quota in CPUs: infinite if it sets none, NaN if unknown. */
static double
QuotaOf(const char *root, const char *directory)
{
	char *quota = ReadSystemFile(root, psprintf("%s/cpu.max", directory));
	char *period = quota ? strchr(quota, ' ') : NULL;

	if (quota == NULL)
	{
		quota = ReadSystemFile(root, psprintf("%s/cpu.cfs_quota_us", directory));
		period = ReadSystemFile(root, psprintf("%s/cpu.cfs_period_us", directory));
	}
	if (quota == NULL || period == NULL || strtod(period, NULL) <= 0)
		return NAN;

	/* No limit is "max" or -1. */
	return strtod(quota, NULL) > 0 ? strtod(quota, NULL) / strtod(period, NULL) : INFINITY;
}

/*
 * The tightest quota of our cgroup and its ancestors, and where it is set.
 * Going up also finds a container's cgroup, which is mounted as the top one.
 */
double
CpuQuota(const char *root, char **directory)
{
	char *cgroup = FindCgroup(root);
	double tightest = NAN;

	*directory = NULL;
	for (; cgroup && strlen(cgroup) >= strlen(CGROUP_MOUNT); *strrchr(cgroup, '/') = '\0')
	{
		double quota = QuotaOf(root, cgroup);

		if (!isnan(quota) && (isnan(tightest) || quota < tightest))
		{
			tightest = quota;
			*directory = pstrdup(cgroup);
		}
	}
	return tightest;
}

Interference
ReadInterference(const char *root)
{
	Interference totals = {0};
	char *ticks = FindField(ReadSystemFile(root, "/proc/stat"), "cpu");
	char *cgroup;

	if (isfinite(CpuQuota(root, &cgroup)))
	{
		char *count = FindField(ReadSystemFile(root, psprintf("%s/cpu.stat", cgroup)), "nr_throttled");

		totals.throttlings = count ? strtoll(count, NULL, 10) : 0;
	}

	for (int column = 1; ticks && column <= STEAL_COLUMN; column++)
	{
		totals.stolen_ticks = strtoll(ticks, &ticks, 10);
		totals.ticks += totals.stolen_ticks;
	}
	return totals;
}

Interference
InterferenceSince(const char *root, Interference before)
{
	Interference now = ReadInterference(root);

	return (Interference){
		.throttlings = now.throttlings - before.throttlings,
		.ticks = now.ticks - before.ticks,
		.stolen_ticks = now.stolen_ticks - before.stolen_ticks,
	};
}

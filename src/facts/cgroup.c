/*-------------------------------------------------------------------------
 *
 * cgroup.c
 *	  The limits that cgroups put on the server's CPU time and memory.
 *
 * Our own cgroup and each of its ancestors may set one, and the tightest
 * counts.  Versions 1 and 2 differ only in the names of their files.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "nodes/pg_list.h"

#include "facts/cgroup.h"
#include "port/sysfile.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

/* Return our cgroup's directory for a controller.  Version 1 takes precedence over version 2. */
static char *
FindCgroup(const char *root, const char *controller)
{
	char *text = ReadSystemFile(root, "/proc/self/cgroup");
	char *found = NULL;
	char *rest = NULL;

	/* Each line is "number:controllers:path". */
	for (char *line = text ? strtok_r(text, "\n", &rest) : NULL; line;
		 line = strtok_r(NULL, "\n", &rest))
	{
		char *controllers = strchr(line, ':');
		char *path = controllers ? strchr(++controllers, ':') : NULL;

		if (path == NULL)
			continue;
		*path++ = '\0';
		if (strcmp(path, "/") == 0)
			*path = '\0';

		if (strstr(psprintf(",%s,", controllers), psprintf(",%s,", controller)))
			return psprintf(CGROUP_MOUNT "/%s%s", controllers, path);
		if (*controllers == '\0')
			found = psprintf(CGROUP_MOUNT "%s", path);
	}
	return found;
}

/*
 * List the directories of our cgroup and its ancestors.  Going up also finds a
 * container's cgroup, which is mounted as the root.
 */
static List *
ListCgroups(const char *root, const char *controller)
{
	char *cgroup = FindCgroup(root, controller);
	List *directories = NIL;

	while (cgroup && strlen(cgroup) >= strlen(CGROUP_MOUNT))
	{
		directories = lappend(directories, psprintf("%s%s/", root, cgroup));

		/* Go up to the parent. */
		*strrchr(cgroup, '/') = '\0';
	}
	return directories;
}

/* Return the lowest limit of our cgroup and its ancestors, or NaN if none is known. */
static double
TightestLimit(const char *root, const char *controller, double (*limit_of)(const char *cgroup))
{
	List *cgroups = ListCgroups(root, controller);
	double tightest = NAN;
	ListCell *cell;

	/* Here and below, fmin() and fmax() pass over a NaN. */
	foreach (cell, cgroups)
		tightest = fmin(tightest, limit_of(lfirst(cell)));
	return tightest;
}

/* Return one cgroup's quota in CPUs.  It is infinite if there is none, and NaN if unknown. */
static double
QuotaOf(const char *cgroup)
{
	char *quota = ReadSystemFile(cgroup, "cpu.max");
	char *period = quota ? strchr(quota, ' ') : NULL;

	if (quota == NULL)
	{
		quota = ReadSystemFile(cgroup, "cpu.cfs_quota_us");
		period = ReadSystemFile(cgroup, "cpu.cfs_period_us");
	}
	if (quota == NULL || !(NumberIn(period) > 0))
		return NAN;

	/* No limit is "max" or -1. */
	return NumberIn(quota) > 0 ? NumberIn(quota) / NumberIn(period) : INFINITY;
}

/* Return the lowest quota in CPUs.  It is infinite if there is none, and NaN if unknown. */
double
CpuQuota(const char *root)
{
	return TightestLimit(root, "cpu", QuotaOf);
}

/*
 * Count how often our cgroup or any ancestor has been throttled.  An ancestor with a
 * higher quota throttles us too, if its other children use that quota up.
 */
int64
CountThrottlings(const char *root)
{
	List *cgroups = ListCgroups(root, "cpu");
	double count = 0;
	ListCell *cell;

	foreach (cell, cgroups)
	{
		const char *stat = ReadSystemFile(lfirst(cell), "cpu.stat");

		count += fmax(NumberIn(FindField(stat, "nr_throttled")), 0);
	}
	return (int64) count;
}

static double
NumberAt(const char *cgroup, const char *file)
{
	return NumberIn(ReadSystemFile(cgroup, file));
}

/* Version 1 gives a subtree's figures the prefix "total_"; version 2 has no others. */
static double
MemoryStat(const char *stat, const char *name)
{
	char *value = FindField(stat, psprintf("total_%s", name));

	return fmax(NumberIn(value ? value : FindField(stat, name)), 0);
}

/* Return the bytes left under one cgroup's memory limit, or NaN if it has none. */
static double
MemoryLeftIn(const char *cgroup)
{
	const char *stat = ReadSystemFile(cgroup, "memory.stat");

	/* Past memory.high, the kernel kills nobody, but makes the whole server very slow. */
	double limit_v2 = fmin(NumberAt(cgroup, "memory.max"), NumberAt(cgroup, "memory.high"));
	double limit_v1 = fmin(NumberAt(cgroup, "memory.limit_in_bytes"),
						   NumberIn(FindField(stat, "hierarchical_memory_limit")));
	double limit = fmin(limit_v1, limit_v2);
	double used =
		fmax(NumberAt(cgroup, "memory.current"), NumberAt(cgroup, "memory.usage_in_bytes"));

	/* The kernel gives up cached files before it kills.  Shared memory is not among them. */
	double cache = MemoryStat(stat, "inactive_file") + MemoryStat(stat, "active_file");

	return limit - fmax(used - cache, 0);
}

/* Return the bytes left under the tightest memory limit, or NaN if there is none. */
double
CgroupMemoryLeft(const char *root)
{
	return TightestLimit(root, "memory", MemoryLeftIn);
}

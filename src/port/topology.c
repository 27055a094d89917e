/*-------------------------------------------------------------------------
 *
 * topology.c
 *	  How the CPUs are grouped into cores and NUMA nodes.
 *
 * Their numbers say nothing of that: a core's two threads are 0 and 1 on one
 * machine, and 0 and 64 on another.  Where /sys does not tell, each CPU is taken
 * for a core, and all for one node.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/sysfile.h"
#include "port/topology.h"

/* Return the allowed CPUs that are online.  The affinity mask may include offline ones. */
static Bitmapset *
UsableCpus(const char *root, const Bitmapset *allowed)
{
	Bitmapset *online = ParseNumberList(ReadSystemFile(root, SYS_SYSTEM "/cpu/online"));

	return bms_overlap(online, allowed) ? bms_intersect(online, allowed) : bms_copy(allowed);
}

static List *
ListMembers(const Bitmapset *set)
{
	List *members = NIL;

	for (int member = -1; (member = bms_next_member(set, member)) >= 0;)
		members = lappend_int(members, member);
	return members;
}

/* Group these CPUs by core.  Returns a list with a list of CPUs for each core. */
static List *
ListCores(const char *root, const Bitmapset *cpus)
{
	Bitmapset *left = bms_copy(cpus);
	List *cores = NIL;

	while (!bms_is_empty(left))
	{
		int cpu = bms_next_member(left, -1);
		char *path = psprintf(SYS_SYSTEM "/cpu/cpu%d/topology/thread_siblings_list", cpu);
		Bitmapset *threads = bms_add_member(ParseNumberList(ReadSystemFile(root, path)), cpu);

		cores = lappend(cores, ListMembers(bms_intersect(threads, left)));
		left = bms_del_members(left, threads);
	}
	return cores;
}

/* Return the first element of each list, then the second of each, and so on. */
static List *
Interleave(const List *lists)
{
	List *all = NIL;
	int longest = 0;
	ListCell *cell;

	foreach (cell, lists)
		longest = Max(longest, list_length(lfirst(cell)));

	for (int place = 0; place < longest; place++)
	{
		foreach (cell, lists)
			if (place < list_length(lfirst(cell)))
				all = lappend_int(all, list_nth_int(lfirst(cell), place));
	}
	return all;
}

/* Group these CPUs by NUMA node.  In each node, one thread of every core comes first. */
static List *
ListNodes(const char *root, const Bitmapset *cpus)
{
	Bitmapset *numbers = ParseNumberList(ReadSystemFile(root, SYS_SYSTEM "/node/online"));
	Bitmapset *left = bms_copy(cpus);
	List *nodes = NIL;

	for (int node = -1; (node = bms_next_member(numbers, node)) >= 0;)
	{
		Bitmapset *own = ParseNumberList(
			ReadSystemFile(root, psprintf(SYS_SYSTEM "/node/node%d/cpulist", node)));

		nodes = lappend(nodes, Interleave(ListCores(root, bms_intersect(own, left))));
		left = bms_del_members(left, own);
	}
	return lappend(nodes, Interleave(ListCores(root, left)));
}

/* Return the list of CPUs that a keyword of the option "cpus" stands for. */
List *
OrderCpus(const char *root, const Bitmapset *allowed, CpuOrder order)
{
	Bitmapset *cpus = UsableCpus(root, allowed);
	List *ordered = NIL;
	List *cores;
	ListCell *cell;

	if (order == CPUS_ALL)
		return ListMembers(cpus);
	if (order == CPUS_NODES)
		return Interleave(ListNodes(root, cpus));

	cores = ListCores(root, cpus);
	if (order == CPUS_CORES)
		return Interleave(cores);
	foreach (cell, cores)
		ordered = list_concat(ordered, lfirst(cell));
	return ordered;
}

/*
 * Find two workers that are pinned to different threads of one core while another core
 * is unused.  Workers on the same CPU do not count, since the warning about too few
 * CPUs covers them.
 */
SharedCore
FindSharedCore(const char *root, const Bitmapset *allowed, const CpuList *pinning, int workers)
{
	int pinned = Min(pinning->count, workers);
	List *cores = pinned > 1 ? ListCores(root, UsableCpus(root, allowed)) : NIL;
	SharedCore shared = {0};
	bool one_is_free = false;
	ListCell *cell;

	foreach (cell, cores)
	{
		int first = -1;

		for (int i = 0; i < pinned; i++)
		{
			if (!list_member_int(lfirst(cell), pinning->cpus[i]))
				continue;
			if (first < 0)
				first = i;
			else if (shared.first == 0 && pinning->cpus[i] != pinning->cpus[first])
				shared = (SharedCore){first + 1, i + 1};
		}
		one_is_free |= first < 0;
	}
	return one_is_free ? shared : (SharedCore){0};
}

/*-------------------------------------------------------------------------
 *
 * machine.c
 *	  Facts about the hardware and the kernel, from /proc and /sys.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "facts/cgroup.h"
#include "facts/cpu_model.h"
#include "facts/machine.h"
#include "port/sysfile.h"

#define CLOCKSOURCE SYS_SYSTEM "/clocksource/clocksource0"

List *
AddFact(List *facts, const char *name, const char *value)
{
	Fact *fact = palloc(sizeof(Fact));

	*fact = (Fact){name, value};
	return lappend(facts, fact);
}

static const char *
CountText(int count)
{
	return count > 0 ? psprintf("%d", count) : NULL;
}

/*
 * Does this ARM64 CPU have LSE atomics?  Without them, an atomic operation is a loop
 * of load-exclusive and store-exclusive.
 */
static const char *
LseAtomics(const char *cpuinfo)
{
	if (FindField(cpuinfo, "CPU implementer") == NULL)
		return NULL;
	return HasWord(FindField(cpuinfo, "Features"), "atomics") ? "yes" : "no";
}

/* Count sockets or cores: the CPUs that come first among their siblings. */
static int
CountGroups(const char *root, const Bitmapset *cpus, const char *siblings)
{
	int groups = 0;

	for (int cpu = -1; (cpu = bms_next_member(cpus, cpu)) >= 0;)
	{
		char *list =
			ReadSystemFile(root, psprintf(SYS_SYSTEM "/cpu/cpu%d/topology/%s", cpu, siblings));

		if (list == NULL)
			return 0;
		groups += bms_next_member(ParseNumberList(list), -1) == cpu;
	}
	return groups;
}

static const char *
QuotaText(const char *root)
{
	double quota = CpuQuota(root);

	if (isnan(quota))
		return NULL;
	return isinf(quota) ? "none" : psprintf("%g", quota);
}

static const char *
Hypervisor(const char *root, const char *cpuinfo)
{
	const char *type = ReadSystemFile(root, "/sys/hypervisor/type");
	const char *vendor = ReadSystemFile(root, "/sys/class/dmi/id/sys_vendor");
	const char *flags = FindField(cpuinfo, "flags");

	if (type)
		return type;
	if (HasWord(ReadSystemFile(root, CLOCKSOURCE "/available_clocksource"), "kvm-clock"))
		return "KVM";

	/* Only x86 says outright whether there is one. */
	if (flags == NULL)
		return HasWord(vendor, "QEMU") ? vendor : NULL;
	if (!HasWord(flags, "hypervisor"))
		return "none";
	return vendor ? vendor : "unidentified";
}

/* Return the choice that the kernel marks in a list such as "always [madvise] never". */
static const char *
MarkedChoice(const char *choices)
{
	const char *mark = choices ? strpbrk(choices, "[(") : NULL;

	return mark ? pnstrdup(mark + 1, strcspn(mark + 1, "])")) : NULL;
}

/* Return the preemption mode in the kernel's configuration file, or NULL if that is missing. */
static const char *
ConfiguredPreemption(const char *root, const char *release)
{
	static const char *const modes[][2] = {
		{"\nCONFIG_PREEMPT_LAZY=y", "lazy"},
		{"\nCONFIG_PREEMPT=y", "full"},
		{"\nCONFIG_PREEMPT_VOLUNTARY=y", "voluntary"},
		{"\nCONFIG_PREEMPT_NONE=y", "none"},
	};
	const char *config =
		release ? ReadSystemFile(root, psprintf("/boot/config-%s", release)) : NULL;

	for (size_t i = 0; config && i < lengthof(modes); i++)
		if (strstr(psprintf("\n%s", config), modes[i][0]))
			return modes[i][1];
	return NULL;
}

/* From Linux 6.13 on, a kernel that calls itself PREEMPT may use full or lazy preemption. */
static bool
MayBeLazy(const char *release)
{
	char *end = NULL;
	long major = release ? strtol(release, &end, 10) : 0;

	return release == NULL || major > 6 ||
		   (major == 6 && *end == '.' && strtol(end + 1, NULL, 10) >= 13);
}

/*
 * Return the kernel's preemption mode.  Usually only root can read the current one, so
 * we fall back on how the kernel was built and booted.
 */
static const char *
Preemption(const char *root, const char *release)
{
	const char *mode = MarkedChoice(ReadSystemFile(root, "/sys/kernel/debug/sched/preempt"));
	const char *build = ReadSystemFile(root, "/proc/sys/kernel/version");

	if (mode || build == NULL)
		return mode;
	if (HasWord(build, "PREEMPT_RT"))
		return "realtime";
	if (HasWord(build, "PREEMPT_LAZY"))
		return "lazy";

	mode = ConfiguredPreemption(root, release);
	if (HasWord(build, "PREEMPT_DYNAMIC"))
	{
		const char *arguments = ReadSystemFile(root, "/proc/cmdline");
		const char *chosen = arguments ? strstr(psprintf(" %s", arguments), " preempt=") : NULL;

		if (chosen)
		{
			chosen += strlen(" preempt=");
			mode = pnstrdup(chosen, strcspn(chosen, " "));
		}
		return mode ? psprintf("dynamic, %s at boot", mode) : "dynamic";
	}

	if (mode)
		return mode;
	if (!HasWord(build, "PREEMPT"))
		return "none or voluntary";
	return MayBeLazy(release) ? "full or lazy" : "full";
}

/* List the Facts about the machine. */
List *
ListMachineFacts(const char *root)
{
	const char *cpuinfo = ReadSystemFile(root, "/proc/cpuinfo");
	const char *release = ReadSystemFile(root, "/proc/sys/kernel/osrelease");
	Bitmapset *cpus = ParseNumberList(ReadSystemFile(root, SYS_SYSTEM "/cpu/online"));
	Bitmapset *nodes = ParseNumberList(ReadSystemFile(root, SYS_SYSTEM "/node/online"));
	List *facts = NIL;

	facts = AddFact(facts, "cpu_model", CpuModel(root, cpuinfo));
	facts = AddFact(facts, "lse_atomics", LseAtomics(cpuinfo));
	facts = AddFact(facts, "sockets", CountText(CountGroups(root, cpus, "core_siblings_list")));
	facts = AddFact(facts, "cores", CountText(CountGroups(root, cpus, "thread_siblings_list")));
	facts = AddFact(facts, "threads", CountText(bms_num_members(cpus)));
	facts = AddFact(facts, "numa_nodes", CountText(bms_num_members(nodes)));
	facts = AddFact(facts, "cache_line",
					ReadSystemFile(root, SYS_SYSTEM "/cpu/cpu0/cache/index0/coherency_line_size"));
	facts = AddFact(facts, "cpu_quota", QuotaText(root));
	facts = AddFact(facts, "hypervisor", Hypervisor(root, cpuinfo));
	facts = AddFact(facts, "governor",
					ReadSystemFile(root, SYS_SYSTEM "/cpu/cpu0/cpufreq/scaling_governor"));
	facts = AddFact(facts, "kernel", release);
	facts = AddFact(facts, "preemption", Preemption(root, release));
	facts =
		AddFact(facts, "transparent_huge_pages",
				MarkedChoice(ReadSystemFile(root, "/sys/kernel/mm/transparent_hugepage/enabled")));
	facts =
		AddFact(facts, "reserved_huge_pages", ReadSystemFile(root, "/proc/sys/vm/nr_hugepages"));
	facts =
		AddFact(facts, "clock_source", ReadSystemFile(root, CLOCKSOURCE "/current_clocksource"));
	return facts;
}

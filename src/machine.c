/*-------------------------------------------------------------------------
 *
 * machine.c
 *	  Facts about the hardware and the kernel, from /proc and /sys.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "interference.h"
#include "machine.h"
#include "sysfile.h"

#define SYSTEM "/sys/devices/system"
#define CLOCKSOURCE SYSTEM "/clocksource/clocksource0"

/* ARM64 has no model name, only a maker's and a part's number. */
static const struct
{
	const char *implementer;
	const char *part;
	const char *name;
} ArmParts[] = {
	{"0x41", "0xd03", "Arm Cortex-A53"},
	{"0x41", "0xd08", "Arm Cortex-A72"},
	{"0x41", "0xd0b", "Arm Cortex-A76"},
	{"0x41", "0xd0c", "Arm Neoverse N1"},
	{"0x41", "0xd40", "Arm Neoverse V1"},
	{"0x41", "0xd49", "Arm Neoverse N2"},
	{"0x41", "0xd4f", "Arm Neoverse V2"},
	{"0x46", "0x001", "Fujitsu A64FX"},
	{"0x48", "0xd01", "HiSilicon TaiShan v110"},
	{"0xc0", "0xac3", "AmpereOne"},
};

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

static const char *
CpuModel(const char *cpuinfo)
{
	const char *implementer = FindField(cpuinfo, "CPU implementer");
	const char *part = FindField(cpuinfo, "CPU part");

	if (implementer == NULL || part == NULL)
		return FindField(cpuinfo, "model name");

	for (size_t i = 0; i < lengthof(ArmParts); i++)
		if (strcmp(implementer, ArmParts[i].implementer) == 0 &&
			strcmp(part, ArmParts[i].part) == 0)
			return ArmParts[i].name;
	return psprintf("ARM implementer %s part %s", implementer, part);
}

/* Count sockets or cores: the CPUs that come first among their siblings. */
static int
CountGroups(const char *root, const Bitmapset *cpus, const char *siblings)
{
	int groups = 0;

	for (int cpu = -1; (cpu = bms_next_member(cpus, cpu)) >= 0;)
	{
		char *list = ReadSystemFile(root, psprintf(SYSTEM "/cpu/cpu%d/topology/%s", cpu, siblings));

		if (list == NULL)
			return 0;
		groups += bms_next_member(ParseNumberList(list), -1) == cpu;
	}
	return groups;
}

static const char *
QuotaText(const char *root)
{
	char *directory;
	double quota = CpuQuota(root, &directory);

	if (isnan(quota))
		return NULL;
	return isinf(quota) ? "none" : psprintf("%g", quota);
}

static bool
HasWord(const char *text, const char *word)
{
	return text && strstr(psprintf(" %s ", text), psprintf(" %s ", word));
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

/* The choice that the kernel marks in a list such as "always [madvise] never". */
static const char *
MarkedChoice(const char *choices)
{
	const char *mark = choices ? strpbrk(choices, "[(") : NULL;

	return mark ? pnstrdup(mark + 1, strcspn(mark + 1, "])")) : NULL;
}

/* The mode in force is usually root's secret; the kernel's build is not. */
static const char *
Preemption(const char *root)
{
	const char *mode = MarkedChoice(ReadSystemFile(root, "/sys/kernel/debug/sched/preempt"));
	const char *build = ReadSystemFile(root, "/proc/sys/kernel/version");

	if (mode || build == NULL)
		return mode;
	if (HasWord(build, "PREEMPT_RT"))
		return "realtime";
	if (HasWord(build, "PREEMPT_DYNAMIC"))
		return "dynamic";
	return HasWord(build, "PREEMPT") ? "full" : "none or voluntary";
}

/* A list of Facts. */
List *
ListMachineFacts(const char *root)
{
	const char *cpuinfo = ReadSystemFile(root, "/proc/cpuinfo");
	Bitmapset *cpus = ParseNumberList(ReadSystemFile(root, SYSTEM "/cpu/online"));
	Bitmapset *nodes = ParseNumberList(ReadSystemFile(root, SYSTEM "/node/online"));
	List *facts = NIL;

	facts = AddFact(facts, "cpu_model", CpuModel(cpuinfo));
	facts = AddFact(facts, "sockets", CountText(CountGroups(root, cpus, "core_siblings_list")));
	facts = AddFact(facts, "cores", CountText(CountGroups(root, cpus, "thread_siblings_list")));
	facts = AddFact(facts, "threads", CountText(bms_num_members(cpus)));
	facts = AddFact(facts, "numa_nodes", CountText(bms_num_members(nodes)));
	facts = AddFact(facts, "cache_line",
					ReadSystemFile(root, SYSTEM "/cpu/cpu0/cache/index0/coherency_line_size"));
	facts = AddFact(facts, "cpu_quota", QuotaText(root));
	facts = AddFact(facts, "hypervisor", Hypervisor(root, cpuinfo));
	facts = AddFact(facts, "governor",
					ReadSystemFile(root, SYSTEM "/cpu/cpu0/cpufreq/scaling_governor"));
	facts = AddFact(facts, "kernel", ReadSystemFile(root, "/proc/sys/kernel/osrelease"));
	facts = AddFact(facts, "preemption", Preemption(root));
	facts = AddFact(facts, "transparent_huge_pages",
					MarkedChoice(ReadSystemFile(root, "/sys/kernel/mm/transparent_hugepage/enabled")));
	facts = AddFact(facts, "reserved_huge_pages", ReadSystemFile(root, "/proc/sys/vm/nr_hugepages"));
	facts = AddFact(facts, "clock_source", ReadSystemFile(root, CLOCKSOURCE "/current_clocksource"));
	return facts;
}

/*-------------------------------------------------------------------------
 *
 * cpu_model.c
 *	  The name of the CPU, which each architecture gives in its own way.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "facts/cpu_model.h"
#include "port/sysfile.h"

/* ARM64 has no model name, only a maker's and a part's number. */
static const struct
{
	const char *implementer;
	const char *part;
	const char *name;
} ArmParts[] = {
	{"0x41", "0xd03", "Arm Cortex-A53"},
	{"0x41", "0xd05", "Arm Cortex-A55"},
	{"0x41", "0xd07", "Arm Cortex-A57"},
	{"0x41", "0xd08", "Arm Cortex-A72"},
	{"0x41", "0xd09", "Arm Cortex-A73"},
	{"0x41", "0xd0b", "Arm Cortex-A76"},
	{"0x41", "0xd0c", "Arm Neoverse N1"},
	{"0x41", "0xd40", "Arm Neoverse V1"},
	{"0x41", "0xd41", "Arm Cortex-A78"},
	{"0x41", "0xd49", "Arm Neoverse N2"},
	{"0x41", "0xd4a", "Arm Neoverse E1"},
	{"0x41", "0xd4f", "Arm Neoverse V2"},
	{"0x41", "0xd80", "Arm Cortex-A520"},
	{"0x41", "0xd81", "Arm Cortex-A720"},
	{"0x41", "0xd83", "Arm Neoverse V3AE"},
	{"0x41", "0xd84", "Arm Neoverse V3"},
	{"0x41", "0xd85", "Arm Cortex-X925"},
	{"0x41", "0xd87", "Arm Cortex-A725"},
	{"0x41", "0xd8e", "Arm Neoverse N3"},
	{"0x46", "0x001", "Fujitsu A64FX"},
	{"0x48", "0xd01", "HiSilicon TaiShan v110"},
	{"0x6d", "0xd49", "Microsoft Azure Cobalt 100"},
	{"0xc0", "0xac3", "AmpereOne"},
	{"0xc0", "0xac4", "AmpereOne AC04"},
};

static const char *
ArmModel(const char *implementer, const char *part)
{
	for (size_t i = 0; i < lengthof(ArmParts); i++)
		if (strcmp(implementer, ArmParts[i].implementer) == 0 &&
			strcmp(part, ArmParts[i].part) == 0)
			return ArmParts[i].name;
	return psprintf("ARM implementer %s part %s", implementer, part);
}

/* Return the model in one paragraph of /proc/cpuinfo, or NULL if it names none. */
static const char *
ModelIn(const char *paragraph)
{
	const char *implementer = FindField(paragraph, "CPU implementer");
	const char *part = FindField(paragraph, "CPU part");
	const char *name;

	if (implementer && part)
		return ArmModel(implementer, part);
	name = FindField(paragraph, "model name");
	if (name == NULL)
		name = FindField(paragraph, "uarch");
	if (name)
		return name;

	name = FindField(paragraph, "isa");
	if (name)
		return psprintf("RISC-V %.*s", (int) strcspn(name, "_"), name);

	/* As in "cpu : POWER9 (raw), altivec supported". */
	name = FindField(paragraph, "cpu");
	return name && FindField(paragraph, "revision") ? pnstrdup(name, strcspn(name, ",")) : NULL;
}

/* List each model with its number of CPUs, or return just the name if all are the same. */
static const char *
ListModels(const char *cpuinfo)
{
	List *models = NIL;
	List *counts = NIL;
	StringInfoData buf;

	for (const char *next = cpuinfo; next;)
	{
		const char *end = strstr(next, "\n\n");
		const char *model = ModelIn(end ? pnstrdup(next, end - next) : next);
		int i = 0;

		next = end ? end + 2 : NULL;
		if (model == NULL)
			continue;
		while (i < list_length(models) && strcmp(list_nth(models, i), model) != 0)
			i++;
		if (i == list_length(models))
		{
			models = lappend(models, pstrdup(model));
			counts = lappend_int(counts, 0);
		}
		lfirst_int(list_nth_cell(counts, i))++;
	}

	if (list_length(models) <= 1)
		return models ? linitial(models) : NULL;
	initStringInfo(&buf);
	for (int i = 0; i < list_length(models); i++)
		appendStringInfo(&buf, "%s%d x %s", i > 0 ? " + " : "", list_nth_int(counts, i),
						 (char *) list_nth(models, i));
	return buf.data;
}

const char *
CpuModel(const char *root, const char *cpuinfo)
{
	const char *vendor = FindField(cpuinfo, "vendor_id");
	const char *model;
	int large;
	int small;

	/* s390x has "processor 0: version = 00,  identification = 0133E8,  machine = 8561". */
	if (vendor && strcmp(vendor, "IBM/S390") == 0)
	{
		const char *type = strstr(cpuinfo, "machine = ");

		return type ? psprintf("IBM Z type %.4s", type + strlen("machine = ")) : "IBM Z";
	}

	/* Intel's two kinds of core have one model name. */
	model = ListModels(cpuinfo);
	large = bms_num_members(ParseNumberList(ReadSystemFile(root, "/sys/devices/cpu_core/cpus")));
	small = bms_num_members(ParseNumberList(ReadSystemFile(root, "/sys/devices/cpu_atom/cpus")));
	if (model && large > 0 && small > 0)
		return psprintf("%s (%d performance + %d efficiency threads)", model, large, small);
	return model;
}

/*-------------------------------------------------------------------------
 *
 * workload.c
 *	  The options of a workload, and what they must agree on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "options/parser.h"
#include "options/spelling.h"
#include "options/strategy.h"
#include "options/workload.h"
#include "port/cpus.h"
#include "port/pages.h"
#include "port/topology.h"

const Option WorkloadOptions[] = {
	{"hold", offsetof(Workload, hold), OPTION_TIME, .max = 10 * NS_PER_MSEC, .per_worker = true,
	 .description = "Busy work inside the lock"},
	{"think", offsetof(Workload, think), OPTION_TIME, .max = NS_PER_SEC, .per_worker = true,
	 .description = "Busy work outside the lock"},
	{"reads", offsetof(Workload, reads), OPTION_PERCENT, .max = WHOLE_SHARE, .per_worker = true,
	 .description =
		 "Percentage of acquisitions that only read, in shared mode if the lock has one"},
	{"loops_per_us", offsetof(Workload, loops_per_us), OPTION_NUMBER, WORDS("calibrated"), .min = 1,
	 .max = 100000, .description = "Loops of busy work that count as one microsecond"},
	{"locks", offsetof(Workload, locks), OPTION_NUMBER, .min = 1, .max = 65536, .initial = 1,
	 .description = "Independent locks"},
	{"pick", offsetof(Workload, pick), OPTION_WORD, WORDS("random", "own"),
	 .description = "Whether a worker picks a lock at random each time, or always uses its own"},
	{"stride", offsetof(Workload, stride), OPTION_NUMBER, WORDS("line"), .min = 16, .max = 4096,
	 .description = "Bytes from one lock to the next; line gives each its own cache line"},
	{"cachelines", offsetof(Workload, cachelines), OPTION_NUMBER, .max = 64,
	 .description = "Further shared cache lines written under each lock"},
	{"cpus", offsetof(Workload, cpus), OPTION_CPUS,
	 WORDS("unpinned", "all", "cores", "siblings", "nodes"),
	 .description = "CPUs that the workers are pinned to, round-robin"},
	{"stall", offsetof(Workload, stall), OPTION_TIME, WORDS("off"), .max = 100 * NS_PER_MSEC,
	 .description = "How long the holder sleeps, as if preempted"},
	{"stall_every", offsetof(Workload, stall_every), OPTION_NUMBER, WORDS("off"), .min = 1,
	 .max = 1000000000, .description = "A worker stalls once in this many of its acquisitions"},
	{"fault_every", offsetof(Workload, fault_every), OPTION_NUMBER, WORDS("off"), .min = 1,
	 .max = 1000000000,
	 .description =
		 "A worker takes a page fault under the lock once in this many of its acquisitions"},
	{"latency", offsetof(Workload, latency), OPTION_WORD, WORDS("off", "on", "all"),
	 .description =
		 "Time the waits; for a lock that hides them, on times a sample of acquisitions, and all times each one"},
	{NULL},
};

static void
InitWorkload(Workload *workload)
{
	memset(workload, 0, sizeof(Workload));
	SetInitialOptions(WorkloadOptions, workload);
}

/* A strategy may override some options, so CheckWorkload() comes separately. */
void
ReadWorkload(const char *text, Workload *workload)
{
	OptionTarget target = {WorkloadOptions, workload};

	InitWorkload(workload);
	ReadOptions(NormalizeText(text, "workload"), &target, 1, "the workload", WhoseOption);
}

static void
FillCpuList(CpuList *list, const List *cpus)
{
	ListCell *cell;

	list->count = 0;
	foreach (cell, cpus)
		list->cpus[list->count++] = (int16) lfirst_int(cell);
}

/* Turn a word into its CPUs, and check that every listed CPU is allowed. */
static void
ResolveCpuList(CpuList *list)
{
	Bitmapset *allowed = AllowedCpus();

	if (allowed == NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("option \"cpus\" needs Linux, with at most %d CPUs", MAX_CPUS),
				errhint("Leave the option out to run unpinned."));

	if (list->order != CPUS_LISTED)
		FillCpuList(list, OrderCpus("", allowed, list->order));

	for (int i = 0; i < list->count; i++)
	{
		CpuList valid;

		if (bms_is_member(list->cpus[i], allowed))
			continue;

		FillCpuList(&valid, OrderCpus("", allowed, CPUS_ALL));
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the server is not allowed to use CPU %d", list->cpus[i]),
				errhint("Allowed CPUs: %s.", CpuListText(&valid)));
	}
}

static void
CheckStride(int stride, const LockType *type)
{
	int needed = (int) (TYPEALIGN(sizeof(uint64), type->size ? type->size : LOCK_STATE_BYTES) +
						sizeof(uint64));

	/* An atomic instruction on a word that spans two cache lines can kill a process. */
	if (stride % sizeof(uint64) != 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("stride=%d would misalign the locks", stride),
				errhint("Give a multiple of 8."));
	if (stride < needed)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("stride=%d is too small for this lock and its counter", stride),
				errhint("Give at least %d.", needed));
}

/* Raise an error unless the workload can run here with this lock, and fill in its CPUs. */
void
CheckWorkload(Workload *workload, const LockType *type)
{
	if ((workload->stall == 0) != (workload->stall_every == 0))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options \"stall\" and \"stall_every\" need each other"),
				errhint("Give both, as in stall=1ms stall_every=1000."));

	if (workload->fault_every > 0 && !CanFaultOnPurpose())
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("option \"fault_every\" needs Linux"),
				errhint("Use stall and stall_every to delay the holder."));

	if (workload->stride > 0)
		CheckStride(workload->stride, type);
	if (workload->cpus.order != CPUS_UNPINNED)
		ResolveCpuList(&workload->cpus);
}

/* Return a workload's canonical spelling. */
char *
WorkloadText(const Workload *workload)
{
	Workload base;
	StringInfoData buf;

	InitWorkload(&base);
	initStringInfo(&buf);
	AppendChangedOptions(&buf, WorkloadOptions, workload, &base);
	return buf.data;
}

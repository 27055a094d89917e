/*-------------------------------------------------------------------------
 *
 * workload.c
 *	  Workloads, and their text form.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "cpus.h"
#include "options.h"
#include "workload.h"

static void
InitWorkload(Workload *workload)
{
	memset(workload, 0, sizeof(Workload));
	SetInitialOptions(OPTIONS_WORKLOAD, workload);
}

/* Read a workload that can run here, or raise an error. */
void
ParseWorkload(const char *text, Workload *workload)
{
	InitWorkload(workload);
	ReadOptions(NormalizeText(text, "workload"), OPTIONS_WORKLOAD,
				"the workload", workload);

	if ((workload->stall == 0) != (workload->stall_every == 0))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options \"stall\" and \"stall_every\" need each other"),
				errhint("Give both, as in stall=1ms stall_every=1000."));

	ResolveCpuList(&workload->cpus);
}

/* The canonical spelling. */
char *
WorkloadText(const Workload *workload)
{
	Workload base;
	StringInfoData buf;

	InitWorkload(&base);
	initStringInfo(&buf);
	AppendChangedOptions(&buf, OPTIONS_WORKLOAD, workload, &base);
	return buf.data;
}

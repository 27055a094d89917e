/*-------------------------------------------------------------------------
 *
 * request.c
 *	  Checks on the arguments of a run, all made before anything starts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "cpus.h"
#include "options.h"
#include "request.h"

void
CheckNotNull(bool isnull, const char *name)
{
	if (isnull)
		ereport(ERROR,
				errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", name),
				errhint("Give a value, or leave out an argument that has a default."));
}

/* Return a value that lies from 1 to max, or raise an error. */
int64
CheckCount(int64 value, int64 max, const char *name)
{
	if (value < 1 || value > max)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is out of range: %lld", name, (long long) value),
				errhint("Valid values: 1 to %lld.", (long long) max));
	return value;
}

/* Return a valid duration in nanoseconds, or raise an error. */
int64
CheckDuration(const Interval *interval)
{
	double days = (double) interval->month * DAYS_PER_MONTH + interval->day;
	double ns = (days * USECS_PER_DAY + (double) interval->time) * NS_PER_USEC;

	if (ns <= 0 || ns > MAX_DURATION)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("duration is out of range"),
				errhint("Give more than zero and at most 1 hour, such as '100ms'."));
	return (int64) ns;
}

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

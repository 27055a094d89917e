/*-------------------------------------------------------------------------
 *
 * sweep.c
 *	  Makes the runs of an experiment within one SQL call.
 *
 * The rows of a statement that fails are lost, so each finished run is also put
 * where it outlives the transaction, for spinstress_last_trials().
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/tuptable.h"
#include "nodes/execnodes.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "experiment/budget.h"
#include "facts/machine.h"
#include "leader/claim.h"
#include "leader/leader.h"
#include "leader/current_pool.h"
#include "sql/arguments.h"
#include "sql/result_rows.h"
#include "sql/sweep.h"

#define NOTICE_INTERVAL (4 * NS_PER_SEC)

/* The trials of this connection's latest sweep. */
static Tuplestorestate *LastTrials = NULL;

static void
ForgetLastTrials(void)
{
	MemoryContext caller_context = MemoryContextSwitchTo(TopMemoryContext);
	Tuplestorestate *old = LastTrials;

	LastTrials = NULL;
	if (old)
		tuplestore_end(old);
	LastTrials = tuplestore_begin_heap(true, true, work_mem);
	MemoryContextSwitchTo(caller_context);
}

static void
PointToLastTrials(void *arg)
{
	int64 kept = tuplestore_tuple_count(LastTrials);

	if (kept > 0)
		errcontext(
			"spinstress sweep, after %lld runs, which SELECT * FROM spinstress_last_trials() returns",
			(long long) kept);
}

static void
KeepTrial(FunctionCallInfo fcinfo, const StressResult *result, const StressStep *step, Datum batch,
		  int seed, const char *machine)
{
	StressRow row = {0};

	PutResult(&row, result);
	PutDatum(&row, batch, true);
	PutInt(&row, seed);
	PutInt(&row, step->round);
	PutInt(&row, step->candidate);
	PutText(&row, step->strategy);
	PutDuration(&row, step->duration);
	PutText(&row, machine);
	StoreRow(fcinfo, &row, LastTrials);
}

/* Make a step's run.  Only the fields that say how to make it need be set. */
const StressResult *
MakeStep(const StressStep *step, const char *library)
{
	Request request = {.workers = step->workers, .duration = step->duration};
	Spelling spelling = ParseRequest(step->strategy, step->workload, &request);

	if (step->warm_up)
		request.warm_up =
			WarmUpTime(step->workers, CountUsableCpus(&request.workload.cpus, step->workers));
	return LeadSweepRun(&request, spelling, library, step->reuse_workers);
}

static Outcome
OutcomeOf(const StressResult *result)
{
	ModeTally both = BothModes(&result->total);

	return (Outcome){result->ns_per_op, (double) both.acquisitions, result->fairness,
					 LongestWait(result, both), result->lost_updates != 0};
}

/* Return the trials of a complete design, as a set of spinstress_trial. */
void
RunSweep(FunctionCallInfo fcinfo, const Design *design)
{
	ErrorContextCallback pointer = {.previous = error_context_stack, .callback = PointToLastTrials};
	MemoryContext run_context =
		AllocSetContextCreate(CurrentMemoryContext, "spinstress sweep", ALLOCSET_DEFAULT_SIZES);
	Datum *batches = palloc(list_length(design->batches) * sizeof(Datum));
	const char *library = LibraryOf(fcinfo);
	const char *machine;
	Schedule *schedule;
	StressStep step;
	int64 noticed;

	RequireRightToRun(fcinfo);
	BeginRows(fcinfo);
	ClaimServer();
	ForgetLastTrials();

	noticed = NowNs();
	schedule = BeginSchedule(design, noticed);
	machine = MachineSummary();
	for (int i = 0; i < list_length(design->batches); i++)
		batches[i] = OidFunctionCall0(F_GEN_RANDOM_UUID);

	error_context_stack = &pointer;
	while (NextStep(schedule, NowNs(), &step))
	{
		MemoryContext caller_context = MemoryContextSwitchTo(run_context);
		const StressResult *result = MakeStep(&step, library);
		double share;

		RecordOutcome(schedule, OutcomeOf(result));
		if (!step.screening)
			KeepTrial(fcinfo, result, &step, batches[step.batch - 1], design->seed, machine);

		if (NowNs() - noticed >= NOTICE_INTERVAL)
		{
			noticed = NowNs();
			ereport(NOTICE, errmsg("%s", DescribeProgress(schedule, noticed, &share)));
		}

		MemoryContextSwitchTo(caller_context);
		MemoryContextReset(run_context);
	}
	EndPool();
	error_context_stack = pointer.previous;

	ReleaseServer();
	EmitLastTrials(fcinfo);
}

/* Call BeginRows() first. */
void
EmitLastTrials(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;
	TupleTableSlot *slot = MakeSingleTupleTableSlot(set->setDesc, &TTSOpsMinimalTuple);

	if (LastTrials)
		tuplestore_rescan(LastTrials);
	while (LastTrials && tuplestore_gettupleslot(LastTrials, true, false, slot))
	{
		CHECK_FOR_INTERRUPTS();
		tuplestore_puttupleslot(set->setResult, slot);
	}
	ExecDropSingleTupleTableSlot(slot);
}

/*-------------------------------------------------------------------------
 *
 * leader.c
 *	  Runs, as the calling backend sees them.
 *
 * A backend has at most one crew.  Its segment belongs to the current statement, so
 * any error ends the crew, during a run or between two.  Only KeepCrew() lets it
 * outlive the statement.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "leader/claim.h"
#include "leader/failure.h"
#include "leader/leader.h"
#include "leader/memory.h"
#include "port/pages.h"

/* The leader's wake-ups take a CPU from a worker, so they are few. */
#define POLL_MS 250

/* How long the run, or its workers after the stop, may show no sign of life. */
#define PROGRESS_PATIENCE (5 * NS_PER_SEC)
#define TIME_SLICE (10 * NS_PER_MSEC)
#define STOP_PATIENCE NS_PER_SEC

/* The kernel's counters from the end of one run serve for the next, if that follows at once. */
#define COUNTERS_SHELF_LIFE NS_PER_MSEC

/* The Crew must outlive a failed query, and the last StressResult any query. */
static MemoryContext CrewContext = NULL;
static MemoryContext ResultContext = NULL;
static Crew *MyCrew = NULL;
static const StressResult *LatestResult = NULL;

/* The lock of the run under way, which may have obtained something from the system. */
static const LockType *LockInUse = NULL;

static void
EmptyContext(MemoryContext *context)
{
	if (*context == NULL)
		*context = AllocSetContextCreate(TopMemoryContext, "spinstress", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(*context);
}

/* Once in a statement, since a sweep makes hundreds of runs. */
static void
WarnOfCrawl(const Run *run)
{
	static TimestampTz warned = 0;
	const Request *request = &run->request;

	if (!LockTypeOf(&request->strategy)->first_come_first_served || request->workers <= run->cpus ||
		warned == GetCurrentStatementStartTimestamp())
		return;

	warned = GetCurrentStatementStartTimestamp();
	ereport(NOTICE,
			errmsg("\"%s\" is first come, first served, and may crawl with more workers than CPUs",
				   Presets[request->strategy.preset].name),
			request->duration ? 0 : errhint("Give a duration to limit the run."));
}

static void
CreateLockResource(Run *run)
{
	LockSet set = RunLockSet(run);

	LockInUse = LockTypeOf(&run->request.strategy);
	if (LockInUse->create)
		run->lock_resource = LockInUse->create(&set);
}

static void
ReleaseLockResource(void)
{
	if (LockInUse && LockInUse->cleanup)
		LockInUse->cleanup();
	LockInUse = NULL;
}

/*
 * Runs however we come to leave the segment: after a result, an error, or a
 * FATAL that no PG_TRY would see.  The server releases a statement's locks only
 * after it has detached its segments, so if a run is under way we still hold the
 * claim, and cannot be removing the semaphores of some later run.
 */
static void
ForgetCrew(dsm_segment *segment, Datum arg)
{
	Crew *crew = MyCrew;

	MyCrew = NULL;
	DismissCrew(crew);
	ReleaseLockResource();
}

static void
FormCrew(RunLayout layout)
{
	Crew *crew;

	/* Remove what a crash may have left of earlier runs. */
	for (const Preset *preset = Presets; preset->name; preset++)
		if (preset->lock->cleanup)
			preset->lock->cleanup();

	EmptyContext(&CrewContext);
	crew = MemoryContextAllocZero(CrewContext, sizeof(Crew));
	crew->segment = CreateSegment(layout);
	crew->run = dsm_segment_address(crew->segment);
	on_dsm_detach(crew->segment, ForgetCrew, 0);
	MyCrew = crew;
}

/* Let the crew outlive this statement, for a client that makes one run in each. */
void
KeepCrew(void)
{
	dsm_pin_mapping(MyCrew->segment);
	MyCrew->kept = true;
}

static void
TakeCrewBack(void)
{
	if (MyCrew && MyCrew->kept)
	{
		dsm_unpin_mapping(MyCrew->segment);
		MyCrew->kept = false;
	}
}

/* End the crew, if there is one.  A worker that is frozen now spoils no result. */
void
EndCrew(void)
{
	TakeCrewBack();
	if (MyCrew == NULL)
		return;
	(void) RetireCrew(MyCrew, EXIT_PATIENCE);
	dsm_detach(MyCrew->segment);
}

/* Raise an error if the crew has ended, other than by idling. */
static void
CheckCrew(Crew *crew)
{
	Failure failure = RunFailure(crew->run, NULL);

	if (failure == FAILURE_NONE || failure == FAILURE_IDLE)
		return;
	DismissCrew(crew);
	CHECK_FOR_INTERRUPTS();
	ReportFailure(crew);
}

/*
 * Can the crew's segment serve for this run?  The pages of its locks stay on the
 * NUMA node where worker 1 first touched them, so they must keep their place, and
 * if there are several nodes, worker 1 its CPU.
 */
static bool
SegmentSuits(const Run *run, const Request *request)
{
	RunLayout layout = LayOutRun(request, run->layout);

	return layout.locks == run->layout.locks && layout.histograms == run->layout.histograms &&
		   layout.end == run->layout.end &&
		   (CpuFor(&request->workload.cpus, 0) == CpuFor(&run->request.workload.cpus, 0) ||
			!HasSeveralNodes());
}

/* See to it that MyCrew can make this run.  A new one gets at least the room of the old. */
static void
ProvideCrew(const Request *request, bool same_crew)
{
	RunLayout layout = LayOutRun(request, MyCrew ? MyCrew->run->layout : (RunLayout){0});

	TakeCrewBack();
	if (MyCrew)
		CheckCrew(MyCrew);
	if (MyCrew &&
		(!same_crew || RunFailure(MyCrew->run, NULL) || !SegmentSuits(MyCrew->run, request)))
	{
		if (!RetireCrew(MyCrew, PROGRESS_PATIENCE))
		{
			DismissCrew(MyCrew);
			ReportNoProgress(MyCrew);
		}
		dsm_detach(MyCrew->segment);
	}

	if (MyCrew == NULL || MyCrew->size < request->workers)
		CheckMemory("", layout.end, request->workers);
	if (MyCrew == NULL)
		FormCrew(layout);
}

/* Nobody would read the result, and the run might last an hour. */
static void
CheckClient(void)
{
	if (ClientIsGone())
	{
		ClientConnectionLost = true;
		InterruptPending = true;
	}
	CHECK_FOR_INTERRUPTS();
}

static void
CheckWorkers(const Crew *crew)
{
	for (int worker = 0; worker < crew->size; worker++)
		if (WorkerHasExited(crew, worker))
			FailRun(crew->run, FAILURE_EXITED, worker);
}

/* A number that changes as long as anything happens. */
static uint64
Progress(Run *run)
{
	uint64 sum = pg_atomic_read_u32(&run->ready) + pg_atomic_read_u32(&run->done);

	for (int i = 0; i < run->request.workers; i++)
		sum += run->slots[i].heartbeat;
	return sum;
}

/* At worst, all share one CPU, and the holder has to wait for each of them. */
static int64
Patience(const Request *request)
{
	return PROGRESS_PATIENCE + request->workers * TIME_SLICE;
}

/* Wait until all workers are done, or the run has failed. */
static void
Supervise(const Crew *crew)
{
	Run *run = crew->run;
	uint64 progress = 0;
	int64 progress_seen = NowNs();
	bool stopped = false;

	while (!RunFailure(run, NULL) && !RunIsDone(run))
	{
		int64 now = NowNs();

		/* The workers stop themselves, unless all are frozen. */
		if (now >= RunDeadline(run))
			ExpireRun(run, now);

		/* Reading a heartbeat takes its cache line from the worker, so do it rarely. */
		if (stopped != RunStopped(run) ||
			now - progress_seen > (stopped ? STOP_PATIENCE : Patience(&run->request)))
		{
			uint64 earlier = progress;

			stopped = RunStopped(run);
			progress = Progress(run) + stopped;
			progress_seen = now;
			if (progress == earlier)
				FailRun(run, FAILURE_NO_PROGRESS, NO_WORKER);
		}

		CheckWorkers(crew);
		CheckClient();
		if (!RunIsDone(run))
			Nap(POLL_MS);
	}
}

/* Returns false if the crew, having idled for long, left just as we came to need it. */
static bool
TryRun(Crew *crew, const Request *request, const char *library, bool in_sweep)
{
	MemoryContext caller_context;

	PostRun(crew->run, request);
	CreateLockResource(crew->run);
	WarnOfCrawl(crew->run);

	if (!RunFailure(crew->run, NULL))
	{
		SummonWorkers(crew->run);
		caller_context = MemoryContextSwitchTo(CrewContext);
		LaunchCrew(crew, library, in_sweep);
		MemoryContextSwitchTo(caller_context);
		Supervise(crew);
	}

	CheckCrew(crew);
	ReleaseLockResource();
	return RunIsDone(crew->run);
}

static const StressResult *
MakeRun(const Request *request, Spelling spelling, const char *library, bool in_sweep,
		bool same_crew)
{
	static KernelCounters counters;
	StressResult *result;

	if (!IsUnderPostmaster)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("spinstress cannot start workers in single-user mode"),
				errhint("Start the server normally."));

	LatestResult = NULL;
	EmptyContext(&ResultContext);
	do
	{
		ProvideCrew(request, same_crew);
		if (NowNs() - counters.read_at > COUNTERS_SHELF_LIFE)
			ReadKernelCounters("", &counters);
	} while (!TryRun(MyCrew, request, library, in_sweep));

	result = CollectResult(MyCrew->run, &counters, ResultContext);
	result->spelling.strategy = MemoryContextStrdup(ResultContext, spelling.strategy);
	result->spelling.workload = MemoryContextStrdup(ResultContext, spelling.workload);

	if (result->lost_updates != 0)
		ereport(WARNING,
				errcode(ERRCODE_WARNING),
				errmsg("strategy \"%s\" lost updates", spelling.strategy),
				errhint("It let two workers in at once, which only \"nolock\" is meant to do."));

	LatestResult = result;
	return result;
}

/* Make one run, with workers of its own.  "library" is the name under which they find this code. */
const StressResult *
LeadRun(const Request *request, Spelling spelling, const char *library)
{
	const StressResult *result;

	ClaimServer();
	EndCrew();
	result = MakeRun(request, spelling, library, false, false);
	EndCrew();
	ReleaseServer();
	return result;
}

/*
 * Make one run of many, with the last run's crew or a new one.  The caller must have
 * claimed the server, and call EndCrew() or KeepCrew() before its statement ends.
 */
const StressResult *
LeadSweepRun(const Request *request, Spelling spelling, const char *library, bool same_crew)
{
	return MakeRun(request, spelling, library, true, same_crew);
}

/* This connection's last run; NULL if there is none, or if it failed. */
const StressResult *
LastResult(void)
{
	return LatestResult;
}

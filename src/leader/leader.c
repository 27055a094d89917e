/*-------------------------------------------------------------------------
 *
 * leader.c
 *	  One run, as the calling backend sees it.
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

/* The leader's wake-ups take a CPU from a worker, so they are few. */
#define POLL_MS 250

/* How long the run, or its workers after the stop, may show no sign of life. */
#define PROGRESS_PATIENCE (5 * NS_PER_SEC)
#define TIME_SLICE (10 * NS_PER_MSEC)
#define STOP_PATIENCE NS_PER_SEC

/* Holds the Crew, which must outlive a failed query, and the last StressResult. */
static MemoryContext RunContext = NULL;
static const StressResult *LatestResult = NULL;

/* Forget the last run, and remove what a crash may have left of earlier ones. */
static void
ClearAway(void)
{
	LatestResult = NULL;
	if (RunContext == NULL)
		RunContext = AllocSetContextCreate(TopMemoryContext, "spinstress", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(RunContext);

	for (const Preset *preset = Presets; preset->name; preset++)
		if (preset->lock->cleanup)
			preset->lock->cleanup();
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

/*
 * Runs however we come to leave the segment: after a result, an error, or a
 * FATAL that no PG_TRY would see.  The server releases locks only after it has
 * detached segments, so we still hold the claim, and cannot be removing the
 * semaphores of some later run.
 */
static void
EndRun(dsm_segment *segment, Datum arg)
{
	Crew *crew = (Crew *) DatumGetPointer(arg);
	const LockType *type = LockTypeOf(&crew->run->request.strategy);

	DismissCrew(crew);
	if (type->cleanup)
		type->cleanup();
}

static void
CreateLockResource(Run *run)
{
	const LockType *type = LockTypeOf(&run->request.strategy);
	LockSet set = RunLockSet(run);

	if (type->create)
		run->lock_resource = type->create(&set);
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
		if (WorkerHasExited(crew, worker) && !crew->run->slots[worker].done)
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

	while (!RunFailure(run, NULL) && pg_atomic_read_u32(&run->done) < (uint32) crew->size)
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
		if (pg_atomic_read_u32(&run->done) < (uint32) crew->size)
			Nap(POLL_MS);
	}
}

/*
 * Make one run.  "library" is the name under which workers find this code.  In
 * a sweep, it is worth waiting for worker slots that others have borrowed.
 */
const StressResult *
LeadRun(const Request *request, Spelling spelling, const char *library, bool in_sweep)
{
	KernelCounters before;
	MemoryContext caller_context;
	dsm_segment *segment;
	StressResult *result;
	Crew *crew;

	if (!IsUnderPostmaster)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("spinstress cannot start workers in single-user mode"),
				errhint("Start the server normally."));

	CheckMemory("", request);
	ClaimServer();
	ClearAway();
	before = ReadKernelCounters("");

	crew = MemoryContextAllocZero(RunContext, sizeof(Crew));
	segment = CreateRun(request);
	crew->run = dsm_segment_address(segment);
	on_dsm_detach(segment, EndRun, PointerGetDatum(crew));
	CreateLockResource(crew->run);
	WarnOfCrawl(crew->run);

	caller_context = MemoryContextSwitchTo(RunContext);
	LaunchCrew(crew, dsm_segment_handle(segment), library, in_sweep);
	MemoryContextSwitchTo(caller_context);

	Supervise(crew);
	if (RunFailure(crew->run, NULL))
	{
		DismissCrew(crew);
		CHECK_FOR_INTERRUPTS();
		ReportFailure(crew);
	}

	result = CollectResult(crew->run, before, RunContext);
	result->spelling.strategy = MemoryContextStrdup(RunContext, spelling.strategy);
	result->spelling.workload = MemoryContextStrdup(RunContext, spelling.workload);

	AwaitCrewExit(crew);
	dsm_detach(segment);
	ReleaseServer();

	if (result->lost_updates != 0)
		ereport(WARNING,
				errcode(ERRCODE_WARNING),
				errmsg("strategy \"%s\" lost updates", spelling.strategy),
				errhint("It let two workers in at once, which only \"nolock\" is meant to do."));

	LatestResult = result;
	return result;
}

/* This connection's last run; NULL if there is none, or if it failed. */
const StressResult *
LastResult(void)
{
	return LatestResult;
}

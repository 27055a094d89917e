/*-------------------------------------------------------------------------
 *
 * leader.c
 *	  One run, as the calling backend sees it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lock.h"
#include "utils/memutils.h"

#include "failure.h"
#include "leader.h"
#include "strategy.h"

/* The leader's wake-ups take a CPU from a worker, so they are few. */
#define POLL_MS 250

/* How long the run, or its workers after the stop, may show no sign of life. */
#define PROGRESS_PATIENCE (5 * NS_PER_SEC)
#define TIME_SLICE (10 * NS_PER_MSEC)
#define STOP_PATIENCE NS_PER_SEC

/* Holds the Crew, which must outlive a failed query, and the last Result. */
static MemoryContext RunContext = NULL;
static const Result *LatestResult = NULL;

/*
 * Two runs at once would measure each other.  This advisory lock belongs to no
 * database, so it covers them all, and no SQL function can take it.
 */
static void
ClaimServer(LOCKTAG *tag)
{
	SET_LOCKTAG_ADVISORY(*tag, InvalidOid, 0x7370696e, 0x73747273, 1); /* "spinstrs" */
	if (LockAcquire(tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("another spinstress run is in progress on this server"),
				errhint("Two runs would disturb each other. Wait for the other to end; pg_locks shows it as an advisory lock in database 0."));
}

/* Forget the last run, and remove what a crash may have left of earlier ones. */
static void
ClearAway(void)
{
	LatestResult = NULL;
	if (RunContext == NULL)
		RunContext = AllocSetContextCreate(TopMemoryContext, "spinstress",
										   ALLOCSET_DEFAULT_SIZES);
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

	if (!LockTypeOf(&request->strategy)->first_come_first_served ||
		request->workers <= run->cpus || warned == GetCurrentStatementStartTimestamp())
		return;

	warned = GetCurrentStatementStartTimestamp();
	ereport(NOTICE,
			errmsg("\"%s\" is first come, first served, and may crawl with more workers than CPUs",
				   Presets[request->strategy.preset].name),
			request->duration ? 0 : errhint("Give a duration to limit the run."));
}

/*
 * Runs however we come to leave the segment: after a result, an error, or a
 * FATAL that no PG_TRY would see.  The server is still ours at this point.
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
InitLockStates(Run *run)
{
	const LockType *type = LockTypeOf(&run->request.strategy);

	for (int i = 0; type->init && i < run->request.workload.locks; i++)
		type->init(RunLock(run, i)->state, i, &run->request);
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
	return pg_atomic_read_u32(&run->ready) + pg_atomic_read_u32(&run->done) +
		   SumCounters(run);
}

/* At worst, all share one CPU and each has its work to do before the next step. */
static int64
Patience(const Request *request)
{
	int64 work = (int64) request->workload.hold + request->workload.think + request->strategy.extra;

	return PROGRESS_PATIENCE + request->workers * (2 * work + TIME_SLICE);
}

/* Wait until all workers are done, or the run is void. */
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

		/* Reading the counters disturbs the locks, so do it rarely. */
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

/* Make one run.  "library" is the name under which workers find this code. */
const Result *
LeadRun(const Request *request, const char *library)
{
	Interference before = ReadInterference("");
	MemoryContext caller_context;
	dsm_segment *segment;
	LOCKTAG claim;
	Result *result;
	Crew *crew;

	if (!IsUnderPostmaster)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("spinstress cannot start workers in single-user mode"),
				errhint("Start the server normally."));

	ClaimServer(&claim);
	ClearAway();

	crew = MemoryContextAllocZero(RunContext, sizeof(Crew));
	segment = CreateRun(request);
	crew->run = dsm_segment_address(segment);
	on_dsm_detach(segment, EndRun, PointerGetDatum(crew));
	InitLockStates(crew->run);
	WarnOfCrawl(crew->run);

	caller_context = MemoryContextSwitchTo(RunContext);
	LaunchCrew(crew, dsm_segment_handle(segment), library);
	MemoryContextSwitchTo(caller_context);

	Supervise(crew);
	if (RunFailure(crew->run, NULL))
	{
		DismissCrew(crew);
		CHECK_FOR_INTERRUPTS();
		ReportFailure(crew);
	}

	result = CollectResult(crew->run, RunContext);
	result->interference = InterferenceSince("", before);

	AwaitCrewExit(crew);
	dsm_detach(segment);
	LockRelease(&claim, ExclusiveLock, false);

	LatestResult = result;
	return result;
}

/* This connection's last run; NULL if there is none, or if it failed. */
const Result *
LastResult(void)
{
	return LatestResult;
}

/*-------------------------------------------------------------------------
 *
 * leader.c
 *	  Runs, as the calling backend sees them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "leader/claim.h"
#include "leader/leader.h"
#include "leader/roster.h"

/* The leader's wake-ups take a CPU from a worker, so they are few. */
#define POLL_MS 250

/* How long the run, or its workers after the stop, may show no sign of life. */
#define PROGRESS_PATIENCE (5 * NS_PER_SEC)
#define TIME_SLICE (10 * NS_PER_MSEC)
#define STOP_PATIENCE NS_PER_SEC

/* The kernel's counters from the end of one run serve for the next, if that follows at once. */
#define COUNTERS_SHELF_LIFE NS_PER_MSEC

/* Holds the last StressResult. */
static MemoryContext ResultContext = NULL;
static const StressResult *LatestResult = NULL;

static void
ForgetResult(void)
{
	LatestResult = NULL;
	if (ResultContext == NULL)
		ResultContext =
			AllocSetContextCreate(TopMemoryContext, "spinstress result", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(ResultContext);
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
CheckWorkers(const WorkerPool *pool)
{
	for (int worker = 0; worker < pool->size; worker++)
		if (WorkerHasExited(pool, worker))
			FailRun(pool->run, FAILURE_EXITED, worker);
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
Supervise(const WorkerPool *pool)
{
	Run *run = pool->run;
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

		CheckWorkers(pool);
		CheckClient();
		if (!RunIsDone(run))
			Nap(POLL_MS);
	}
}

/* Returns false if the pool, having idled for long, left just as we came to need it. */
static bool
TryRun(WorkerPool *pool, const Request *request, const char *library, bool in_sweep)
{
	PostRun(pool->run, request);
	CreateLockResource(pool);
	WarnOfCrawl(pool->run);

	if (!RunFailure(pool->run, NULL))
	{
		SummonWorkers(pool->run);
		LaunchPool(pool, library, in_sweep);
		Supervise(pool);
	}

	CheckPool(pool);
	ReleaseLockResource(pool);
	return RunIsDone(pool->run);
}

static const StressResult *
MakeRun(const Request *request, Spelling spelling, const char *library, bool in_sweep,
		bool same_crew)
{
	static KernelCounters counters;
	StressResult *result;
	WorkerPool *pool;

	if (!IsUnderPostmaster)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("spinstress cannot start workers in single-user mode"),
				errhint("Start the server normally."));

	do
	{
		pool = ProvidePool(request, same_crew);
		ForgetResult();
		if (NowNs() - counters.read_at > COUNTERS_SHELF_LIFE)
			ReadKernelCounters("", &counters);
	} while (!TryRun(pool, request, library, in_sweep));

	result = CollectResult(pool->run, &counters, ResultContext);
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
	EndPool();
	result = MakeRun(request, spelling, library, false, false);
	EndPool();
	ReleaseServer();
	return result;
}

/*
 * Make one run of many, with the last run's pool or a new one.  The caller must have
 * claimed the server, and call EndPool() or KeepPool() before its statement ends.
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

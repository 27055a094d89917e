/*-------------------------------------------------------------------------
 *
 * leader.c
 *	  Starts a run, waits for it, and collects its result, in the calling backend.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "leader/claim.h"
#include "leader/leader.h"
#include "leader/current_pool.h"
#include "options/parser.h"
#include "options/spelling.h"

/* The leader wakes up rarely, because each time it may take a CPU from a worker. */
#define POLL_MS 250

/*
 * A run fails if no worker makes progress for this long, plus a time slice for each
 * worker.  Once the run has been stopped, the shorter timeout applies.
 */
#define PROGRESS_TIMEOUT (5 * NS_PER_SEC)
#define TIME_SLICE (10 * NS_PER_MSEC)
#define STOP_TIMEOUT NS_PER_SEC

/* The kernel's counters from the end of one run are reused if the next starts within this time. */
#define MAX_COUNTERS_AGE NS_PER_MSEC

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

/* Does this strategy have park=yield? */
static bool
WaitersYield(const Strategy *strategy)
{
	const Option *park = OptionNamed(LockTypeOf(strategy)->options, "park");

	return park && strcmp(OptionValueText(park, &strategy->options), "yield") == 0;
}

/*
 * Give a notice if a queue lock whose waiters do not yield is to run with more workers
 * than CPUs.  It is given once per statement, since a sweep makes hundreds of runs.
 */
static void
WarnOfSlowQueue(const Run *run)
{
	static TimestampTz warned = 0;
	const Request *request = &run->request;

	if (!LockTypeOf(&request->strategy)->first_come_first_served || request->workers <= run->cpus)
		return;
	if (WaitersYield(&request->strategy) || warned == GetCurrentStatementStartTimestamp())
		return;

	warned = GetCurrentStatementStartTimestamp();
	ereport(NOTICE,
			errmsg("a queue lock such as \"%s\" may be very slow with more workers than CPUs",
				   Presets[request->strategy.preset].name),
			errdetail("It goes to the next waiter even if that has no CPU. With park=yield, the waiters of ticket and mcs give up theirs."),
			request->duration ? 0 : errhint("Give a duration to limit the run."));
}

/* End the session if the client has disconnected, since the run could last an hour. */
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

/* Fail the run if any worker has exited. */
static void
CheckWorkers(const WorkerPool *pool)
{
	for (int worker = 0; worker < pool->size; worker++)
		if (WorkerHasExited(pool, worker))
			FailRun(pool->run, FAILURE_EXITED, worker);
}

/* Return a number that keeps changing as long as any worker makes progress. */
static uint64
Progress(Run *run)
{
	uint64 sum = pg_atomic_read_u32(&run->ready) + pg_atomic_read_u32(&run->done);

	for (int i = 0; i < run->request.workers; i++)
		sum += run->slots[i].heartbeat;
	return sum;
}

/*
 * Return how long a run may go without progress.  In the worst case all workers share
 * one CPU, and the lock's holder has to wait for a time slice of each of the others.
 */
static int64
ProgressTimeout(const Request *request)
{
	return PROGRESS_TIMEOUT + request->workers * TIME_SLICE;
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
		int64 timeout = stopped ? STOP_TIMEOUT : ProgressTimeout(&run->request);

		/* The workers normally stop the run themselves, but they may all be frozen. */
		if (now >= RunDeadline(run))
			ExpireRun(run, now);

		/* Reading a heartbeat takes its cache line from the worker, so do it rarely. */
		if (stopped != RunStopped(run) || now - progress_seen > timeout)
		{
			uint64 earlier = progress;

			/* The stop itself counts as progress. */
			stopped = RunStopped(run);
			progress = Progress(run) + stopped;
			progress_seen = now;
			if (progress == earlier)
				FailRun(run, FAILURE_NO_PROGRESS, NO_WORKER);
		}

		CheckWorkers(pool);
		CheckClient();
		if (!RunIsDone(run))
			WaitForLatch(POLL_MS);
	}
}

/*
 * Make a run with this pool, or raise an error if it fails.
 *
 * There is a race with the idle timeout: the workers may decide to exit just as we
 * post the request.  That is not an error.  We return false, and the caller tries
 * again with a new pool.
 */
static bool
TryRun(WorkerPool *pool, const Request *request, const char *library, bool in_sweep)
{
	PostRun(pool->run, request);
	CreateLockResource(pool);
	WarnOfSlowQueue(pool->run);

	if (!RunFailure(pool->run, NULL))
	{
		WakeWorkersForRun(pool->run);
		LaunchPool(pool, library, in_sweep);
		Supervise(pool);
	}

	CheckPool(pool);
	ReleaseLockResource(pool);
	return RunIsDone(pool->run);
}

/* Make a run, and keep its result for LastResult(). */
static const StressResult *
MakeRun(const Request *request, Spelling spelling, const char *library, bool in_sweep,
		bool reuse_workers)
{
	static KernelCounters counters;
	StressResult *result;
	WorkerPool *pool;

	if (!IsUnderPostmaster)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("spinstress cannot start workers in single-user mode"),
				errhint("Start the server normally."));

	for (;;)
	{
		pool = GetPoolForRun(request, reuse_workers);
		ForgetResult();
		if (NowNs() - counters.read_at > MAX_COUNTERS_AGE)
			ReadKernelCounters("", &counters);
		if (TryRun(pool, request, library, in_sweep))
			break;
	}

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

/*
 * Make one run with newly launched workers, which exit afterwards.  "library" is the
 * name under which they load this code.
 */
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
 * Make one run of a sweep, with the previous run's worker pool or a new one.  The
 * caller must have claimed the server, and must call EndPool() or KeepPool() before
 * its statement ends.
 */
const StressResult *
LeadSweepRun(const Request *request, Spelling spelling, const char *library, bool reuse_workers)
{
	return MakeRun(request, spelling, library, true, reuse_workers);
}

/* Return the result of this connection's last run, or NULL if there was none or it failed. */
const StressResult *
LastResult(void)
{
	return LatestResult;
}

/*-------------------------------------------------------------------------
 *
 * failure.c
 *	  Tells the user why a run has no result.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "leader/failure.h"
#include "port/sysfile.h"

/* Return a name such as "worker 3 (PID 1234)", numbered as in the process title. */
static char *
WorkerName(const WorkerPool *pool, int worker)
{
	pid_t pid = pool->run->slots[worker].pid;

	if (pid == 0 && GetBackgroundWorkerPid(pool->handles[worker], &pid) != BGWH_STARTED)
		return psprintf("worker %d", worker + 1);
	return psprintf("worker %d (PID %d)", worker + 1, (int) pid);
}

/* Does Linux say that a signal or a debugger has stopped this process? */
static bool
IsStopped(pid_t pid)
{
	const char *state =
		FindField(ReadSystemFile(psprintf("/proc/%d", (int) pid), "/status"), "State");

	return state && (*state == 'T' || *state == 't');
}

/*
 * Find a worker that is frozen, or return NO_WORKER.  TerminatePool() has sent SIGTERM
 * to all of them.  Workers that are only waiting behind a frozen one have handled the
 * signal, so we look for one that has not.  But the signal goes through the postmaster,
 * which may be late, so among those we prefer one that is known to be stopped.
 */
static int
FindFrozenWorker(const WorkerPool *pool)
{
	int first_silent = NO_WORKER;

	for (int worker = 0; worker < pool->size; worker++)
	{
		if (pool->run->slots[worker].answered || WorkerHasExited(pool, worker))
			continue;
		if (IsStopped(pool->run->slots[worker].pid))
			return worker;
		if (first_silent == NO_WORKER)
			first_silent = worker;
	}
	return first_silent;
}

/* Raise the error for a run that is stuck, and name the frozen worker if there is one. */
void
ReportNoProgress(const WorkerPool *pool)
{
	int frozen = FindFrozenWorker(pool);

	if (frozen == NO_WORKER)
		ereport(ERROR,
				errcode(ERRCODE_OPERATOR_INTERVENTION),
				errmsg("spinstress run stopped making progress"),
				errhint("The machine may be overloaded. Try fewer workers."));

	ereport(ERROR,
			errcode(ERRCODE_OPERATOR_INTERVENTION),
			errmsg("spinstress %s is not responding", WorkerName(pool, frozen)),
			errdetail("It will exit as soon as it runs again."),
			errhint("Check whether it or the postmaster is stopped by a signal or a debugger. Do not use SIGKILL, which restarts the server."));
}

/* Raise the error for a worker that exited too early. */
static void
ReportExit(const WorkerPool *pool, int worker)
{
	if (pool->run->foreign_build)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("spinstress %s loaded a different build of the library",
					   WorkerName(pool, worker)),
				errhint("The library was replaced after this connection loaded it. Reconnect."));

	ereport(ERROR,
			errcode(ERRCODE_INSUFFICIENT_RESOURCES),
			errmsg(pool->run->slots[worker].ready ?
					   "spinstress %s exited before it had finished" :
					   "spinstress %s could not be started, or exited before it was ready",
				   WorkerName(pool, worker)),
			errhint("The server log has the reason."));
}

/* Raise the error for a failed run, after TerminatePool(). */
void
ReportFailure(const WorkerPool *pool)
{
	int worker;

	switch (RunFailure(pool->run, &worker))
	{
		case FAILURE_TERMINATED:
			ereport(ERROR,
					errcode(ERRCODE_OPERATOR_INTERVENTION),
					errmsg("spinstress %s was terminated", WorkerName(pool, worker)),
					errhint("It received SIGTERM, so the run has no result. Run it again."));
			break;
		case FAILURE_EXITED:
			ReportExit(pool, worker);
			break;
		case FAILURE_STRAY_SIGNAL:
			ereport(ERROR,
					errcode(ERRCODE_OPERATOR_INTERVENTION),
					errmsg("spinstress %s received a stray SIGALRM", WorkerName(pool, worker)),
					errhint("Signals cut sleeps short, so the run has no result. Run it again."));
			break;
		case FAILURE_NO_PROGRESS:
			ReportNoProgress(pool);
			break;
		case FAILURE_STARVED:
			ereport(ERROR,
					errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("spinstress %s starved for 20 seconds", WorkerName(pool, worker)),
					errdetail("The run was stopped before the server could mistake the wait for a stuck spinlock and restart."),
					errhint("Use a shorter duration, or the strategy \"postgres\", which can safely wait for any length of time."));
			break;
		case FAILURE_TIME_LIMIT:
			ereport(ERROR,
					errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("spinstress run was not done after 10 minutes"),
					errhint("Use fewer iters, or give a duration."));
			break;
		case FAILURE_NESTED:
			ereport(ERROR,
					errcode(ERRCODE_INTERNAL_ERROR),
					errmsg("spinstress %s acquired a lock while holding one", WorkerName(pool, worker)));
			break;
		case FAILURE_LOCK_LOST:
			ereport(ERROR,
					errcode(ERRCODE_SYSTEM_ERROR),
					errmsg("spinstress %s could not wait for its lock", WorkerName(pool, worker)),
					errhint("Something may have removed the semaphore set. Run it again."));
			break;
		case FAILURE_NONE:
		case FAILURE_ABANDONED:
		case FAILURE_IDLE:
			elog(ERROR, "spinstress run failed without a cause");
	}
}

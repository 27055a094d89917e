/*-------------------------------------------------------------------------
 *
 * pool.c
 *	  Launching the workers of a pool, and making sure that they exit.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/logicallauncher.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "leader/pool.h"
#include "shared/server_memory.h"

/*
 * A worker's slot becomes free only when the postmaster has processed its exit.  So
 * registration can fail for a short while after an earlier pool has ended, although
 * there are enough slots.  The postmaster competes for a CPU with the exiting workers,
 * and may have to fork our new ones first.  We therefore retry for a time that grows
 * with the number of slots.
 */
#define SLOT_TIMEOUT (200 * NS_PER_MSEC)
#define TIMEOUT_PER_SLOT (8 * NS_PER_MSEC)

/* Parallel queries use slots too.  A sweep waits longer for them, since failing would end it. */
#define SWEEP_SLOT_TIMEOUT (60 * NS_PER_SEC)
#define SWEEP_SLOT_POLL_MS 20

#define EXIT_POLL_MS 10

StaticAssertDecl(sizeof(WorkerArguments) <= BGW_EXTRALEN, "WorkerArguments is too large");

/* Wait until the latch is set or the time has passed, and process interrupts. */
void
WaitForLatch(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/*
 * Estimate the free worker slots, without taking any.  We cannot see a slot whose
 * worker is not running, so LaunchPool() may still find too few.
 */
int
EstimateFreeSlots(void)
{
	int available = max_worker_processes;

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		pid_t pid = ProcGlobal->allProcs[i].procLatch.owner_pid;

		if (pid != 0 && GetBackgroundWorkerTypeByPid(pid) != NULL)
			available--;
	}

	/* On a standby, the logical replication launcher has a slot but does not run. */
	if (RecoveryInProgress() && max_logical_replication_workers > 0)
		available--;
	return Max(available, 0);
}

void
ReportTooFewSlots(int wanted, int available)
{
	ereport(ERROR,
			errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("too few background worker slots: %d wanted, %d free", wanted, available),
			errhint("Use fewer workers, or raise max_worker_processes to at least %d and restart the server.",
					max_worker_processes + wanted - available));
}

/* Register one worker.  Its handle is allocated so that it lasts as long as the pool. */
static bool
RegisterWorker(WorkerPool *pool, BackgroundWorker *worker)
{
	MemoryContext caller_context = MemoryContextSwitchTo(GetMemoryChunkContext(pool));
	bool registered = RegisterDynamicBackgroundWorker(worker, &pool->handles[pool->size]);

	MemoryContextSwitchTo(caller_context);
	if (registered)
		pool->size++;
	return registered;
}

/*
 * Register as many more workers as the run needs.  If there are too few slots we raise
 * an error, since a run with fewer workers is not what the user asked for.
 */
void
LaunchPool(WorkerPool *pool, const char *library, bool in_sweep)
{
	int wanted = pool->run->request.workers;
	WorkerArguments arguments = {.nonce = pool->run->nonce,
								 .exit_lock = &GetServerMemory()->exit_lock};
	int64 timeout = SLOT_TIMEOUT + Min(max_worker_processes, MAX_WORKERS) * TIMEOUT_PER_SLOT;
	int64 give_up = NowNs() + timeout;
	bool waiting = false;
	BackgroundWorker worker = {
		.bgw_type = "spinstress worker",
		.bgw_flags = BGWORKER_SHMEM_ACCESS,
		.bgw_start_time = BgWorkerStart_ConsistentState, /* on a standby too */
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_function_name = "spinstress_worker_main",
		.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(pool->segment)),
		.bgw_notify_pid = MyProcPid,
	};

	strlcpy(worker.bgw_library_name, library, sizeof(worker.bgw_library_name));
	memcpy(arguments.build, BuildId, BUILD_ID_BYTES);

	while (pool->size < wanted)
	{
		arguments.worker = pool->size;
		memcpy(worker.bgw_extra, &arguments, sizeof(arguments));
		snprintf(worker.bgw_name, BGW_MAXLEN, "spinstress worker %d for PID %d", pool->size + 1,
				 MyProcPid);

		if (RegisterWorker(pool, &worker))
			give_up = NowNs() + timeout;
		else if (NowNs() < give_up)
			WaitForLatch(1);
		else if (in_sweep && NowNs() < give_up + SWEEP_SLOT_TIMEOUT)
		{
			if (!waiting)
				ereport(NOTICE, errmsg("waiting up to a minute for %d more worker slots", wanted - pool->size));
			waiting = true;
			WaitForLatch(SWEEP_SLOT_POLL_MS);
		}
		else
			ReportTooFewSlots(wanted, pool->size);
	}
}

/* Has this worker exited?  This is also true of a worker that could not be forked. */
bool
WorkerHasExited(const WorkerPool *pool, int worker)
{
	pid_t pid;

	return GetBackgroundWorkerPid(pool->handles[worker], &pid) == BGWH_STOPPED;
}

/* Like WaitForLatch(), but processes no interrupts.  Returns false if the postmaster has died. */
static bool
WaitForLatchInCleanup(long milliseconds)
{
	int events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_POSTMASTER_DEATH, milliseconds,
						   PG_WAIT_EXTENSION);

	ResetLatch(MyLatch);
	return !(events & WL_POSTMASTER_DEATH);
}

/* Tell idle workers to exit, and wait up to the timeout for each.  Returns whether all did. */
bool
StopIdlePool(const WorkerPool *pool, int64 timeout)
{
	FailRun(pool->run, FAILURE_ABANDONED, NO_WORKER);
	for (int worker = 0; worker < pool->size; worker++)
	{
		int64 give_up = NowNs() + timeout;

		while (!WorkerHasExited(pool, worker))
		{
			if (NowNs() >= give_up)
				return false;
			WaitForLatch(EXIT_POLL_MS);
		}
	}
	return true;
}

/*
 * Send SIGTERM to the remaining workers, and wait briefly for them to exit.  This
 * raises no error, so it is safe during error cleanup.  We never send SIGKILL, which
 * would make the server restart.  A frozen worker exits when it runs again.
 */
void
TerminatePool(WorkerPool *pool)
{
	int64 give_up = NowNs() + EXIT_TIMEOUT;

	if (pool->terminated)
		return;
	pool->terminated = true;

	FailRun(pool->run, FAILURE_ABANDONED, NO_WORKER);
	for (int worker = 0; worker < pool->size; worker++)
		if (!WorkerHasExited(pool, worker))
			TerminateBackgroundWorker(pool->handles[worker]);

	for (int worker = 0; worker < pool->size; worker++)
	{
		while (!WorkerHasExited(pool, worker) && NowNs() < give_up)
		{
			if (!WaitForLatchInCleanup(EXIT_POLL_MS))
				break;
		}
	}

	/* We may have reset the latch after it was set for our caller, so set it again. */
	SetLatch(MyLatch);
}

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
 * An earlier pool's slots are free only once the postmaster has got round to
 * them.  It competes for a CPU with that pool's workers as they exit, and may
 * have this one's to fork first.  Either can fill every slot there is.
 */
#define SLOT_PATIENCE (200 * NS_PER_MSEC)
#define PATIENCE_PER_SLOT (8 * NS_PER_MSEC)

/* Parallel queries borrow slots too, and a sweep has much to lose. */
#define SWEEP_SLOT_PATIENCE (60 * NS_PER_SEC)
#define SWEEP_SLOT_POLL_MS 20

#define EXIT_POLL_MS 10

StaticAssertDecl(sizeof(Invitation) <= BGW_EXTRALEN, "Invitation is too large");

/* Wait for the latch or the timeout, and answer interrupts. */
void
Nap(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/*
 * Count the free worker slots, without taking any.  A slot whose worker is
 * not running cannot be seen, so LaunchPool() has the last word.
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

	/* On a standby, the logical replication launcher is such a worker. */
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

/* Its handle has to last as long as the pool. */
static bool
RegisterWorker(WorkerPool *pool, BackgroundWorker *worker)
{
	MemoryContext caller_context = MemoryContextSwitchTo(GetMemoryChunkContext(pool));
	bool registered = RegisterDynamicBackgroundWorker(worker, &pool->handles[pool->size]);

	MemoryContextSwitchTo(caller_context);
	pool->size += registered;
	return registered;
}

/* Register the workers that the run still lacks, or raise an error: fewer would be another run. */
void
LaunchPool(WorkerPool *pool, const char *library, bool in_sweep)
{
	int wanted = pool->run->request.workers;
	Invitation invitation = {.nonce = pool->run->nonce, .exit_turn = &GetServerMemory()->exit_turn};
	int64 patience = SLOT_PATIENCE + Min(max_worker_processes, MAX_WORKERS) * PATIENCE_PER_SLOT;
	int64 give_up = NowNs() + patience;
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
	memcpy(invitation.build, BuildId, BUILD_ID_BYTES);

	while (pool->size < wanted)
	{
		invitation.worker = pool->size;
		memcpy(worker.bgw_extra, &invitation, sizeof(invitation));
		snprintf(worker.bgw_name, BGW_MAXLEN, "spinstress worker %d for PID %d", pool->size + 1,
				 MyProcPid);

		if (RegisterWorker(pool, &worker))
			give_up = NowNs() + patience;
		else if (NowNs() < give_up)
			Nap(1);
		else if (in_sweep && NowNs() < give_up + SWEEP_SLOT_PATIENCE)
		{
			if (!waiting)
				ereport(NOTICE, errmsg("waiting up to a minute for %d more worker slots", wanted - pool->size));
			waiting = true;
			Nap(SWEEP_SLOT_POLL_MS);
		}
		else
			ReportTooFewSlots(wanted, pool->size);
	}
}

/* Also true of a worker that could not be forked. */
bool
WorkerHasExited(const WorkerPool *pool, int worker)
{
	pid_t pid;

	return GetBackgroundWorkerPid(pool->handles[worker], &pid) == BGWH_STOPPED;
}

/* Like Nap(), but safe in clean-up.  Returns false if the postmaster is dead. */
static bool
NapUninterrupted(long milliseconds)
{
	int events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_POSTMASTER_DEATH, milliseconds,
						   PG_WAIT_EXTENSION);

	ResetLatch(MyLatch);
	return !(events & WL_POSTMASTER_DEATH);
}

/* Tell idle workers to leave, and wait so long for each.  Returns whether all have left. */
bool
RetirePool(const WorkerPool *pool, int64 patience)
{
	FailRun(pool->run, FAILURE_ABANDONED, NO_WORKER);
	for (int worker = 0; worker < pool->size; worker++)
	{
		int64 give_up = NowNs() + patience;

		while (!WorkerHasExited(pool, worker))
		{
			if (NowNs() >= give_up)
				return false;
			Nap(EXIT_POLL_MS);
		}
	}
	return true;
}

/*
 * Make any remaining workers leave.  Raises no error.  It never resorts to
 * SIGKILL, which would restart the server: a worker that is frozen exits when
 * it runs again.
 */
void
DismissPool(WorkerPool *pool)
{
	int64 give_up = NowNs() + EXIT_PATIENCE;

	if (pool->dismissed)
		return;
	pool->dismissed = true;

	FailRun(pool->run, FAILURE_ABANDONED, NO_WORKER);
	for (int worker = 0; worker < pool->size; worker++)
		if (!WorkerHasExited(pool, worker))
			TerminateBackgroundWorker(pool->handles[worker]);

	for (int worker = 0; worker < pool->size; worker++)
		while (!WorkerHasExited(pool, worker) && NowNs() < give_up &&
			   NapUninterrupted(EXIT_POLL_MS))
			continue;

	/* We may have swallowed a wake-up that was meant for our caller. */
	SetLatch(MyLatch);
}

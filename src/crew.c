/*-------------------------------------------------------------------------
 *
 * crew.c
 *	  The leader's hold on its workers: launching them and seeing them off.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/logicallauncher.h"
#include "storage/proc.h"
#include "utils/wait_event.h"

#include "crew.h"

/*
 * An earlier run's slots are free only once the postmaster has got round to
 * them, and it may have all of this run's workers to fork first.
 */
#define SLOT_PATIENCE (200 * NS_PER_MSEC)
#define FORK_PATIENCE (2 * NS_PER_MSEC)

/* Short enough that even then a cancel is answered within a second. */
#define EXIT_PATIENCE (800 * NS_PER_MSEC)
#define EXIT_POLL_MS 10

StaticAssertDecl(sizeof(Invitation) <= BGW_EXTRALEN, "Invitation is too large");

/* Wait for the latch or the timeout, and answer interrupts. */
void
Nap(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

/*
 * Count the free worker slots, without taking any.  A slot whose worker is
 * not running cannot be seen, so LaunchCrew() has the last word.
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

/* Register every worker, or raise an error: a smaller run would be a lie. */
void
LaunchCrew(Crew *crew, dsm_handle handle, const char *library)
{
	int wanted = crew->run->request.workers;
	Invitation invitation = {.nonce = crew->run->nonce};
	int64 give_up = NowNs() + SLOT_PATIENCE;
	BackgroundWorker worker = {
		.bgw_type = "spinstress worker",
		.bgw_flags = BGWORKER_SHMEM_ACCESS,
		.bgw_start_time = BgWorkerStart_ConsistentState, /* on a standby too */
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_function_name = "spinstress_worker_main",
		.bgw_main_arg = UInt32GetDatum(handle),
		.bgw_notify_pid = MyProcPid,
	};

	strlcpy(worker.bgw_library_name, library, sizeof(worker.bgw_library_name));
	memcpy(invitation.build, BuildId, BUILD_ID_BYTES);

	while (crew->size < wanted)
	{
		invitation.worker = crew->size;
		memcpy(worker.bgw_extra, &invitation, sizeof(invitation));
		snprintf(worker.bgw_name, BGW_MAXLEN, "spinstress worker %d for PID %d",
				 crew->size + 1, MyProcPid);

		if (RegisterDynamicBackgroundWorker(&worker, &crew->handles[crew->size]))
		{
			crew->size++;
			give_up = NowNs() + SLOT_PATIENCE + crew->size * FORK_PATIENCE;
		}
		else if (NowNs() < give_up)
			Nap(1);
		else
			ReportTooFewSlots(wanted, crew->size);
	}
}

/* Also true of a worker that could not be forked. */
bool
WorkerHasExited(const Crew *crew, int worker)
{
	pid_t pid;

	return GetBackgroundWorkerPid(crew->handles[worker], &pid) == BGWH_STOPPED;
}

/* Like Nap(), but safe in clean-up.  Returns false if the postmaster is dead. */
static bool
NapUninterrupted(long milliseconds)
{
	int events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_POSTMASTER_DEATH,
						   milliseconds, PG_WAIT_EXTENSION);

	ResetLatch(MyLatch);
	return !(events & WL_POSTMASTER_DEATH);
}

/* After a complete run, wait for the workers to leave, unless one is frozen. */
void
AwaitCrewExit(const Crew *crew)
{
	for (int worker = 0; worker < crew->size; worker++)
	{
		int64 give_up = NowNs() + EXIT_PATIENCE;

		while (!WorkerHasExited(crew, worker))
		{
			if (NowNs() >= give_up)
				return;
			Nap(EXIT_POLL_MS);
		}
	}
}

/*
 * Make any remaining workers leave.  Raises no error.  It never resorts to
 * SIGKILL, which would restart the server: stragglers exit when they can.
 */
void
DismissCrew(Crew *crew)
{
	int64 give_up = NowNs() + EXIT_PATIENCE;

	if (crew->dismissed)
		return;
	crew->dismissed = true;

	FailRun(crew->run, FAILURE_ABANDONED, NO_WORKER);
	for (int worker = 0; worker < crew->size; worker++)
		if (!WorkerHasExited(crew, worker))
			TerminateBackgroundWorker(crew->handles[worker]);

	for (int worker = 0; worker < crew->size; worker++)
		while (!WorkerHasExited(crew, worker) && NowNs() < give_up &&
			   NapUninterrupted(EXIT_POLL_MS))
			continue;

	/*
	 * Workers take care to leave the server's spins_per_delay as it is.  But
	 * those that exit together collide on the very spinlock that guards it,
	 * and what they learn from that goes in.  Take it out again.
	 */
	ProcGlobal->spins_per_delay = crew->run->spins_per_delay;
	crew->run->deserted = true;

	/* We may have swallowed a wake-up that was meant for our caller. */
	SetLatch(MyLatch);
}

/*-------------------------------------------------------------------------
 *
 * profile.c
 *	  Samples what every process of the server is waiting for.
 *
 * It takes no lock.  A wait event is four bytes that their owner writes at
 * once, so the worst that a race can do is to show one a moment late.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/pmsignal.h"
#include "storage/proc.h"
#include "utils/wait_event.h"

#include "facts/profile.h"
#include "port/clock.h"
#include "port/compat.h"
#include "shared/prng.h"

/*
 * Nearly all of the cost is in our wake-ups, each of which takes a CPU from a backend.
 * So we scan all processes about this many times, within the limits on the gap between
 * two scans.
 */
#define SCANS_WANTED 1000
#define MIN_GAP_US 1000
#define MAX_GAP_US 100000

/*
 * These are the waits of a process that is idle, or that is throttling itself.  We
 * match them by name, because their constants differ between versions.  "spinstress
 * trace" leaves out the same ones.
 */
static const char *const RestingEvents[] = {
	"BaseBackupThrottle", "CheckpointWriteDelay", "ClientRead",
	"RecoveryApplyDelay", "RecoveryPause",		  "RecoveryRetrieveRetryInterval",
	"VacuumDelay",		  "WalReceiverWaitStart", "WalSenderWaitForWal",
	"WalSummarizerError",
};

static bool
IsResting(volatile PGPROC *proc, uint32 wait_event_info)
{
	switch (WaitClass(wait_event_info))
	{
		case PG_WAIT_ACTIVITY:
			return true;
		case PG_WAIT_EXTENSION:
			/* That is how an extension's background worker waits in its main loop. */
			return !ServesClient(proc);
		case PG_WAIT_CLIENT:
		case PG_WAIT_IPC:
		case PG_WAIT_TIMEOUT:
			for (size_t i = 0; i < lengthof(RestingEvents); i++)
			{
				if (pg_strcasecmp(pgstat_get_wait_event(wait_event_info), RestingEvents[i]) == 0)
					return true;
			}
			return false;
		default:
			return false;
	}
}

/* Few events are ever seen together, so a list will do. */
static WaitCount *
FindCount(Profile *profile, uint32 wait_event_info)
{
	WaitCount *count;
	ListCell *cell;

	foreach (cell, profile->counts)
	{
		count = lfirst(cell);
		if (count->wait_event_info == wait_event_info)
			return count;
	}

	count = palloc(sizeof(WaitCount));
	*count = (WaitCount){.wait_event_info = wait_event_info};
	profile->counts = lappend(profile->counts, count);
	return count;
}

static void
ScanProcesses(Profile *profile)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		volatile PGPROC *proc = &ProcGlobal->allProcs[i];
		uint32 wait_event_info = proc->wait_event_info;

		/* An exited process's PGPROC keeps its last wait event, but its latch has no owner. */
		if (proc == MyProc || proc->procLatch.owner_pid == 0 || IsResting(proc, wait_event_info))
			continue;

		FindCount(profile, wait_event_info)->samples++;
		profile->samples++;
	}
	profile->sweeps++;
}

static int
CompareCounts(const ListCell *a, const ListCell *b)
{
	int64 first = ((WaitCount *) lfirst(a))->samples;
	int64 second = ((WaitCount *) lfirst(b))->samples;

	return (first < second) - (first > second);
}

Profile
SampleWaits(int64 duration)
{
	int64 end = NowNs() + duration;
	uint32 gap = (uint32) Min(Max(duration / NS_PER_USEC / SCANS_WANTED, MIN_GAP_US), MAX_GAP_US);
	Prng prng = end;
	Profile profile = {0};

	do
	{
		ScanProcesses(&profile);

		/* With a fixed gap, we could fall into step with something that the server does. */
		pg_usleep(gap / 2 + RandomBelow(&prng, gap));
		CHECK_FOR_INTERRUPTS();
	} while (NowNs() < end && (!IsUnderPostmaster || PostmasterIsAlive()));

	list_sort(profile.counts, CompareCounts);
	return profile;
}

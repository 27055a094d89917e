/*-------------------------------------------------------------------------
 *
 * spinlock_holds.c
 *	  Measures the holds of spinlocks by watching them from another process.
 *
 * A spinlock's release is an inline store, which we cannot intercept.  But each process publishes
 * the spinlock that it has taken last.  At random moments, the command's backend reads whether that
 * lock is held.  The share of those moments, times the elapsed time, is the time for which it was
 * held.  The holder does no extra work, so this suits holds of a few nanoseconds too.
 *
 * A holder that has lost its CPU would be found holding the lock again and again.  So a poll counts
 * only if the holder has run since the last one that did.
 *
 * Only one client should run meanwhile, since we cannot tell who holds the lock.  We can read only
 * the locks in the main shared memory segment.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/bitmapset.h"
#include "storage/proc.h"
#include "storage/shmem.h"

#include "port/clock.h"
#include "port/cpus.h"
#include "profile/counters.h"
#include "shared/prng.h"
#include "shared/rows.h"

/* The mean sleep between two polls.  The kernel adds about 50 microseconds. */
#define GAP_US 20

/* What we have seen of one process's call sites. */
typedef struct Watched
{
	const ProcessCounters *counters;
	int64 cpu_time; /* at the last poll that counted */
	int64 calls_before[MAX_CALL_SITES];
	int64 polls_held[MAX_CALL_SITES];
	bool unreadable[MAX_CALL_SITES];
} Watched;

static Watched *
BeginWatching(const ProcessCounters *counters)
{
	Watched *watched = palloc0(sizeof(Watched));

	watched->counters = counters;
	for (int i = 0; i < counters->site_count; i++)
		watched->calls_before[i] = counters->sites[i].count;
	return watched;
}

/* Add the processes that are not yet watched.  With --connect, new ones come all the time. */
static void
WatchNewProcesses(List **processes, Bitmapset **numbers)
{
	List *counted = ListCounters();

	foreach_ptr (const ProcessCounters, counters, counted)
	{
		int number = (int) (counters - Profile->processes);

		if (bms_is_member(number, *numbers))
			continue;
		*numbers = bms_add_member(*numbers, number);
		*processes = lappend(*processes, BeginWatching(counters));
	}
	list_free(counted);
}

/* Has the process used a CPU since we last asked? */
static bool
HasRun(Watched *watched)
{
	int pid = ProcGlobal->allProcs[watched->counters - Profile->processes].pid;
	int64 before = watched->cpu_time;

	watched->cpu_time = CpuTimeOf(pid);
	return watched->cpu_time > 0 && watched->cpu_time != before;
}

static void
Poll(Watched *watched)
{
	const CallSite *site = watched->counters->last_spinlock_site;
	const volatile slock_t *lock = watched->counters->last_spinlock;

	if (site == NULL || lock == NULL)
		return;
	if (!ShmemAddrIsValid((const void *) lock))
		watched->unreadable[site - watched->counters->sites] = true;
	else if (!SERVER_LOOKS_FREE(lock) && HasRun(watched))
		watched->polls_held[site - watched->counters->sites]++;
}

/*
 * Watch the processes for a while.  Return a row for each of the clients' call sites, with its
 * function, its calls in that time, and the sum of their holds, which is null if it is unknown.
 */
void
EmitSpinlockHolds(FunctionCallInfo fcinfo, int64 duration)
{
	List *processes = NIL;
	Bitmapset *numbers = NULL;
	int64 began;
	int64 polls = 0;
	double ns_per_poll;
	Prng prng = MyProcPid;
	StressRow row = {0};

	began = NowNs();
	do
	{
		WatchNewProcesses(&processes, &numbers);
		pg_usleep(1 + RandomBelow(&prng, 2 * GAP_US));
		foreach_ptr (Watched, watched, processes)
			Poll(watched);
		polls++;
		CHECK_FOR_INTERRUPTS();
	} while (NowNs() < began + duration);
	ns_per_poll = (double) (NowNs() - began) / (double) polls;

	foreach_ptr (const Watched, watched, processes)
		for (int i = 0; i < watched->counters->site_count; i++)
		{
			const CallSite *site = &watched->counters->sites[i];
			bool is_known = watched->polls_held[i] > 0 || !watched->unreadable[i];

			if (site->key.access != ACCESS_SPIN || !site->for_client)
				continue;
			PutText(&row, watched->counters->names[i].function);
			PutCount(&row, site->count - watched->calls_before[i], true);
			PutCount(&row, (int64) ((double) watched->polls_held[i] * ns_per_poll), is_known);
			EmitRow(fcinfo, &row);
		}
}

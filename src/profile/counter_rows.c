/*-------------------------------------------------------------------------
 *
 * counter_rows.c
 *	  Returns the per-process counters as rows, which the command's Lockstat/Counters.pm adds up.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "profile/counters.h"
#include "shared/rows.h"

static const char *const AccessNames[] = {
	[ACCESS_EXCLUSIVE] = "exclusive", [ACCESS_SHARED] = "shared", [ACCESS_TRIED] = "tried",
	[ACCESS_OR_WAIT] = "or wait",	  [ACCESS_SPIN] = "spin",	  [ACCESS_RELEASE] = "release",
};

/*
 * List the counters of all processes that have taken a lock since the reset.  Ours are left out,
 * since the command is no part of the load.
 */
static List *
ListCounters(void)
{
	List *list = NIL;

	for (ProcessCounters *counters = Profile->processes;
		 counters < Profile->processes + ProcGlobal->allProcCount; counters++)
		if (counters != MyCounters &&
			counters->generation == pg_atomic_read_u32(&Profile->generation))
			list = lappend(list, counters);
	return list;
}

/* Add a column that identifies a call site among those of all processes. */
static void
PutSite(StressRow *row, const ProcessCounters *counters, int site)
{
	PutInt(row, (int) (counters - Profile->processes) * MAX_CALL_SITES + site);
}

void
EmitSites(FunctionCallInfo fcinfo)
{
	List *processes = ListCounters();
	StressRow row = {0};

	foreach_ptr (const ProcessCounters, counters, processes)
		for (int i = 0; i < counters->site_count; i++)
		{
			const CallSite *site = &counters->sites[i];

			pg_read_barrier();
			PutSite(&row, counters, i);
			PutInt(&row, site->tranche);
			PutText(&row, counters->names[i].lock);
			PutText(&row, counters->names[i].function);
			PutText(&row, AccessNames[site->access]);
			PutFloat(&row, (double) site->count);
			PutFloat(&row, site->weight);
			PutFloat(&row, site->held);
			PutFloat(&row, (double) site->longest);
			EmitRow(fcinfo, &row);
		}
}

void
EmitEntries(FunctionCallInfo fcinfo)
{
	List *processes = ListCounters();
	StressRow row = {0};

	foreach_ptr (const ProcessCounters, counters, processes)
		for (const Entry *entry = counters->entries; entry < counters->entries + MAX_ENTRIES;
			 entry++)
			if (entry->samples > 0)
			{
				PutSite(&row, counters, entry->site);
				PutCount(&row, (int64) entry->lock, true);
				PutInt(&row, entry->client);
				PutFloat(&row, (double) entry->samples);
				PutFloat(&row, entry->weight);
				PutFloat(&row, entry->held);
				PutFloat(&row, entry->variance);
				EmitRow(fcinfo, &row);
			}
}

/*-------------------------------------------------------------------------
 *
 * counter_rows.c
 *	  Returns the per-process counters as rows, which the command's Lockstat/Counters.pm adds up.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "profile/sites.h"
#include "shared/rows.h"

static const char *const AccessNames[] = {
	[ACCESS_EXCLUSIVE] = "exclusive", [ACCESS_SHARED] = "shared",		[ACCESS_TRIED] = "tried",
	[ACCESS_OR_WAIT] = "or wait",	  [ACCESS_FOR_GROUP] = "for group", [ACCESS_SPIN] = "spin",
	[ACCESS_RELEASE] = "release",	  [ACCESS_LOCK] = "lock",			[ACCESS_ROW] = "row",
};

/* Return a mask with a bit for each mode that conflicts with this one. */
static int
ConflictsOf(LOCKMODE mode)
{
	int mask = 0;

	for (LOCKMODE other = AccessShareLock; other <= AccessExclusiveLock; other++)
		if (DoLockModesConflict(mode, other))
			mask |= LOCKBIT_ON(other);
	return mask;
}

/* Add a column with a tag's type and its four fields, as in "page 1663 16384 290 0". */
static void
PutObject(StressRow *row, const LOCKTAG *tag)
{
	if (tag->locktag_lockmethodid == 0)
		PutText(row, NULL);
	else
		PutText(row, psprintf("%s %u %u %u %u", GetLockNameFromTagType(tag->locktag_type),
							  tag->locktag_field1, tag->locktag_field2, tag->locktag_field3,
							  tag->locktag_field4));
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
			PutInt(&row, SiteNumber(counters, site));
			PutInt(&row, site->key.tranche);
			PutText(&row, counters->names[i].lock);
			PutText(&row, counters->names[i].function);
			PutText(&row, AccessNames[site->key.access]);
			PutInt(&row, site->key.mode);
			PutInt(&row, ConflictsOf(site->key.mode));
			PutDatum(&row, BoolGetDatum(site->key.gives_up), true);
			PutDatum(&row, BoolGetDatum(site->for_client), true);
			PutFloat(&row, (double) site->samples);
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
				PutInt(&row, SiteNumber(counters, &counters->sites[entry->site]));
				PutCount(&row, (int64) entry->lock, true);
				PutInt(&row, entry->client);
				PutDatum(&row, BoolGetDatum(entry->moving), true);
				PutFloat(&row, (double) entry->samples);
				PutFloat(&row, entry->weight);
				PutFloat(&row, entry->held);
				PutObject(&row, &entry->object);
				EmitRow(fcinfo, &row);
			}
}

/*-------------------------------------------------------------------------
 *
 * ledger_rows.c
 *	  The ledgers as rows, which perl/Spinstress/Lockstat/Profile.pm adds up.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "shared/rows.h"
#include "profile/ledger.h"

static const char *const AccessNames[] = {
	[ACCESS_EXCLUSIVE] = "exclusive", [ACCESS_SHARED] = "shared", [ACCESS_TRIED] = "tried",
	[ACCESS_OR_WAIT] = "or wait",	  [ACCESS_SPIN] = "spin",	  [ACCESS_RELEASE] = "release",
};

/* List the ledgers of this turn.  Ours is left out, since the command is no part of the load. */
static List *
ListLedgers(void)
{
	List *ledgers = NIL;

	for (Ledger *ledger = TheCensus->ledgers;
		 ledger < TheCensus->ledgers + ProcGlobal->allProcCount; ledger++)
		if (ledger != MyLedger && ledger->turn == pg_atomic_read_u32(&TheCensus->turn))
			ledgers = lappend(ledgers, ledger);
	return ledgers;
}

/* Add a number for a site that no other ledger's has. */
static void
PutSite(StressRow *row, const Ledger *ledger, int site)
{
	PutInt(row, (int) (ledger - TheCensus->ledgers) * LEDGER_SITES + site);
}

void
EmitSites(FunctionCallInfo fcinfo)
{
	StressRow row = {0};

	foreach_ptr (const Ledger, ledger, ListLedgers())
		for (int i = 0; i < ledger->site_count; i++)
		{
			const CallSite *site = &ledger->sites[i];

			pg_read_barrier();
			PutSite(&row, ledger, i);
			PutInt(&row, site->tranche);
			PutText(&row, ledger->names[i].lock);
			PutText(&row, ledger->names[i].function);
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
	StressRow row = {0};

	foreach_ptr (const Ledger, ledger, ListLedgers())
		for (const Entry *entry = ledger->entries; entry < ledger->entries + LEDGER_ENTRIES;
			 entry++)
			if (entry->samples > 0)
			{
				PutSite(&row, ledger, entry->site);
				PutCount(&row, (int64) entry->lock, true);
				PutInt(&row, entry->client);
				PutFloat(&row, (double) entry->samples);
				PutFloat(&row, entry->weight);
				PutFloat(&row, entry->held);
				PutFloat(&row, entry->variance);
				EmitRow(fcinfo, &row);
			}
}

/*-------------------------------------------------------------------------
 *
 * counts.c
 *	  Gives a way of waiting its turn, and adds up the clients' waits in it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/json.h"

#include "swap/board.h"

/* The slots of all other backends that are connected now. */
static List *
ListClients(void)
{
	List *clients = NIL;

	for (Slot *slot = TheBoard->slots; slot < TheBoard->slots + MAX_SLOTS; slot++)
		if (slot != MySlot && !pg_atomic_unlocked_test_flag(&slot->taken))
			clients = lappend(clients, slot);
	return clients;
}

/* Have all processes wait in this way from now on, and count anew. */
void
BeginTurn(const Way *way)
{
	foreach_ptr (Slot, slot, ListClients())
	{
		slot->waits = slot->longest_wait = 0;
		slot->waiter.spins = slot->waiter.sleeps = 0;
		for (int i = 0; i < MAX_SITES; i++)
			slot->sites[i].waited = 0;
	}

	(void) pg_atomic_fetch_add_u32(&TheBoard->turn, 1);
	TheBoard->way = *way;
	(void) pg_atomic_fetch_add_u32(&TheBoard->turn, 1);
}

/*
 * Returns a JSON object with the clients' counts in this turn, and their longest wait.  Its
 * "sites" are pairs of a name, which may recur, and the nanoseconds waited there.
 */
char *
DescribeWaits(void)
{
	long long waits = 0;
	long long spins = 0;
	long long sleeps = 0;
	long long longest = 0;
	StringInfoData sites;

	initStringInfo(&sites);
	foreach_ptr (const Slot, slot, ListClients())
	{
		waits += slot->waits;
		spins += (long long) slot->waiter.spins;
		sleeps += (long long) slot->waiter.sleeps;
		longest = Max(longest, slot->longest_wait);
		for (const Site *site = slot->sites; site < slot->sites + MAX_SITES; site++)
			if (site->waited > 0)
			{
				appendStringInfoString(&sites, sites.len > 0 ? ",[" : "[");
				escape_json(&sites, site->name);
				appendStringInfo(&sites, ",%lld]", (long long) site->waited);
			}
	}
	return psprintf(
		"{\"contended\":%lld,\"spins\":%lld,\"sleeps\":%lld,\"longest\":%lld,\"sites\":[%s]}",
		waits, spins, sleeps, longest, sites.data);
}

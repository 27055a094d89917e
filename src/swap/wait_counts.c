/*-------------------------------------------------------------------------
 *
 * wait_counts.c
 *	  Sets the strategy for the next slice, and adds up the clients' waits in that slice.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/json.h"

#include "swap/control_block.h"

/* List the slots of all other backends, including those that have exited. */
static List *
ListClients(void)
{
	List *clients = NIL;

	for (Slot *slot = Control->slots; slot < Control->slots + MAX_SLOTS; slot++)
		if (slot != MySlot && slot->was_taken)
			clients = lappend(clients, slot);
	return clients;
}

/* Reset the clients' counts, and make all processes wait by this strategy from now on. */
void
SetStrategy(const WaitStrategy *strategy)
{
	List *clients = ListClients();

	foreach_ptr (Slot, slot, clients)
		for (Waits *waits = slot->waits; waits < slot->waits + LOCK_KINDS; waits++)
		{
			waits->count = waits->longest = 0;
			waits->sampled = false;
			waits->waiter.spins = waits->waiter.sleeps = 0;
			for (int i = 0; i < MAX_SITES; i++)
				waits->sites[i].waited = 0;
		}

	/* Each atomic operation is a full barrier.  Between the two, the generation is odd. */
	(void) pg_atomic_fetch_add_u32(&Control->generation, 1);
	Control->strategy = *strategy;
	(void) pg_atomic_fetch_add_u32(&Control->generation, 1);
}

/*
 * Append the members of a JSON object that has the clients' counts since the strategy was set, and
 * their longest wait.  Its "sites" are pairs of a name and the nanoseconds waited there.  The same
 * name may occur in several pairs.
 */
void
AppendWaits(StringInfo json, LockKind kind)
{
	List *clients = ListClients();
	long long count = 0;
	long long spins = 0;
	long long sleeps = 0;
	long long longest = 0;
	bool sampled = false;
	const char *separator = "";

	appendStringInfoString(json, "\"sites\":[");
	foreach_ptr (const Slot, slot, clients)
	{
		const Waits *waits = &slot->waits[kind];

		count += waits->count;
		spins += (long long) waits->waiter.spins;
		sleeps += (long long) waits->waiter.sleeps;
		sampled |= waits->sampled;
		longest = Max(longest, waits->longest);
		for (const Site *site = waits->sites; site < waits->sites + MAX_SITES; site++)
			if (site->waited > 0)
			{
				appendStringInfo(json, "%s[", separator);
				escape_json(json, site->name);
				appendStringInfo(json, ",%lld]", (long long) site->waited);
				separator = ",";
			}
	}
	appendStringInfo(
		json, "],\"contended\":%lld,\"spins\":%lld,\"sleeps\":%lld,\"longest\":%lld,\"sampled\":%d",
		count, spins, sleeps, longest, sampled);
}

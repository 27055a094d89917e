/*-------------------------------------------------------------------------
 *
 * slice.c
 *	  The referee: gives a candidate its slice of the load, and reads the slots.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/json.h"

#include "swap/board.h"

/* The lead-in takes this part of the measured stage's time. */
#define LEAD_IN_SHARE 0.2

/* No sleep is longer than a second, and once the others rest, a waiter soon has its lock. */
#define LONGEST_DRAIN (20 * NS_PER_SEC)

#define POLL_INTERVAL (250 * NS_PER_USEC)
#define LONGEST_SLEEP (100 * NS_PER_MSEC)

typedef struct Counts
{
	int64 commits;
	int64 aborts;
	int64 waits;
	int64 spins;
	int64 sleeps;
} Counts;

static void
BeginNextStage(void)
{
	(void) pg_atomic_fetch_add_u32(&TheBoard->turn, 1);
}

static void
SleepUntil(int64 end)
{
	for (int64 left; (left = end - NowNs()) > 0;)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep((long) (Min(left, LONGEST_SLEEP) / NS_PER_USEC) + 1);
	}
}

static bool
IsTaken(Slot *slot)
{
	return !pg_atomic_unlocked_test_flag(&slot->taken);
}

/* The slots of all other backends that are connected now.  *ever adds up all that ever were. */
static List *
ListClients(Counts *ever)
{
	List *clients = NIL;

	for (Slot *slot = TheBoard->slots; slot < TheBoard->slots + MAX_SLOTS; slot++)
	{
		if (slot == MySlot)
			continue;
		ever->commits += (int64) slot->commits;
		ever->aborts += (int64) slot->aborts;
		if (IsTaken(slot))
			clients = lappend(clients, slot);
	}
	return clients;
}

/* Add each client's counts to its entry, or with a sign of -1, take them off. */
static void
AddCounts(Counts *counts, const List *clients, int sign)
{
	foreach_ptr (const Slot, slot, clients)
	{
		counts->commits += sign * (int64) slot->commits;
		counts->aborts += sign * (int64) slot->aborts;
		counts->waits += sign * (int64) slot->waits;
		counts->spins += sign * (int64) slot->waiter.spins;
		counts->sleeps += sign * (int64) slot->waiter.sleeps;
		counts++;
	}
}

/*
 * A client that sleeps in this candidate's way must not be missing from the next one's slice.
 * A wait that is not being timed is short, and may go on into the next lead-in.
 */
static void
Drain(const List *clients)
{
	int64 deadline = NowNs() + LONGEST_DRAIN;

	foreach_ptr (const Slot, slot, clients)
		while (slot->timed_since != 0)
		{
			if (NowNs() > deadline)
				ereport(ERROR,
						errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("a client has waited for a spinlock for over %d s", (int) (LONGEST_DRAIN / NS_PER_SEC)),
						errhint("Use fewer clients, or a strategy with shorter sleeps."));
			SleepUntil(NowNs() + POLL_INTERVAL);
		}
	pg_read_barrier();
}

static void
AppendClient(StringInfo buf, const Slot *slot, const Counts *counts)
{
	const char *comma = "";

	appendStringInfo(buf,
					 "{\"commits\":%lld,\"aborts\":%lld,\"waits\":%lld,\"spins\":%lld,"
					 "\"sleeps\":%lld,\"longest_wait\":%lld,\"sites\":[",
					 (long long) counts->commits, (long long) counts->aborts,
					 (long long) counts->waits, (long long) counts->spins,
					 (long long) counts->sleeps, (long long) slot->longest_wait);
	for (const Site *site = slot->sites; site < slot->sites + MAX_SITES; site++)
		if (site->waited > 0)
		{
			appendStringInfo(buf, "%s[", comma);
			escape_json(buf, site->name);
			appendStringInfo(buf, ",%lld]", (long long) site->waited);
			comma = ",";
		}
	appendStringInfoString(buf, "]}");
}

/*
 * Returns a JSON object: the nanoseconds of "lead_in" and "elapsed", and the "clients" that
 * were connected throughout.  Each has its counts, its longest wait, and its time at each site.
 * "ever" has the commits and aborts of all earlier clients' work.
 */
char *
RefereeSlice(const Way *candidate, int64 duration)
{
	Counts ever = {0};
	List *clients = ListClients(&ever);
	Counts *counts = palloc0(list_length(clients) * sizeof(Counts));
	int64 lead_in = (int64) (LEAD_IN_SHARE * (double) duration);
	const char *comma = "";
	StringInfoData buf;
	int64 start;

	/* The last slice may have been cancelled. */
	while (StageOf(pg_atomic_read_u32(&TheBoard->turn)) != STAGE_REST)
		BeginNextStage();

	foreach_ptr (Slot, slot, clients)
	{
		slot->longest_wait = 0;
		for (int i = 0; i < MAX_SITES; i++)
			slot->sites[i].waited = 0;
	}
	TheBoard->candidate = *candidate;
	TheBoard->lead_in_end = NowNs() + lead_in;
	BeginNextStage();
	SleepUntil(TheBoard->lead_in_end);

	BeginNextStage();
	start = NowNs();
	AddCounts(counts, clients, -1);
	SleepUntil(start + duration);
	duration = NowNs() - start;
	AddCounts(counts, clients, 1);

	BeginNextStage();
	Drain(clients);

	initStringInfo(&buf);
	appendStringInfo(
		&buf,
		"{\"lead_in\":%lld,\"elapsed\":%lld,\"ever\":{\"commits\":%lld,\"aborts\":%lld},"
		"\"clients\":[",
		(long long) lead_in, (long long) duration, (long long) ever.commits,
		(long long) ever.aborts);
	foreach_ptr (Slot, slot, clients)
		if (IsTaken(slot))
		{
			appendStringInfoString(&buf, comma);
			AppendClient(&buf, slot, &counts[foreach_current_index(slot)]);
			comma = ",";
		}
	appendStringInfoString(&buf, "]}");
	return buf.data;
}

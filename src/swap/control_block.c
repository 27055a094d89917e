/*-------------------------------------------------------------------------
 *
 * control_block.c
 *	  Gives each process its slot in the control block, and its copy of the current strategy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>

#include "access/xact.h"
#include "storage/ipc.h"

#include "swap/control_block.h"

/* This generation is odd, so it differs from that of every completely written strategy. */
#define NO_GENERATION PG_UINT32_MAX

ControlBlock *Control;

/* The server's own processes wait like the clients, but nobody reads their counts. */
static Slot PrivateSlot;
Slot *MySlot = &PrivateSlot;

uint32 SeenGenerations[LOCK_KINDS];

/*
 * Return the current strategy for a kind of lock, and give its options to this process's waiter.
 * If the generation changes while we copy the strategy, the copy may be a mix of two, so we read
 * it again.
 */
WaitStrategy
ReadStrategy(LockKind kind)
{
	static pg_atomic_uint32 never_stopped;
	Waiter *me = &MySlot->waits[kind].waiter;
	WaitStrategy strategy;

	do
	{
		uint32 generation = pg_atomic_read_u32(&Control->generation);
		bool is_complete = generation % 2 == 0;

		SeenGenerations[kind] = generation;
		pg_read_barrier();
		if (is_complete && Control->strategy.kind == kind)
			strategy = Control->strategy;
		else
			strategy = (WaitStrategy){.kind = kind}; /* the server's own */
		pg_read_barrier();
	} while (StrategyHasChanged(kind));

	me->phase = &never_stopped;
	me->options = strategy.options;
	if (me->prng == 0)
		me->prng = (Prng) MyProcPid;
	return strategy;
}

/*
 * Record a wait of the given length.  "weight" is the total waiting that it represents, which is
 * more than its length if only a sample of the waits is timed.
 *
 * Returns the wait's site, which the caller has to name if it is new.  Once the array is full, its
 * last element collects all further sites.
 */
Site *
RecordWait(LockKind kind, uintptr_t key, int64 length, int64 weight)
{
	Waits *waits = &MySlot->waits[kind];
	Site *site = waits->sites;
	Site *last = site + MAX_SITES - 1;

	while (site < last && site->key != 0 && site->key != key)
		site++;
	if (site == last && site->key == 0)
		strlcpy(site->name, kind == KIND_LWLOCK ? "other locks" : "other functions", NAMEDATALEN);
	site->key = key;
	site->waited += weight;
	waits->longest = Max(waits->longest, length);
	return site;
}

static void
UseSlot(Slot *slot)
{
	MySlot = slot;
	for (int kind = 0; kind < LOCK_KINDS; kind++)
		SeenGenerations[kind] = NO_GENERATION;
}

static void
LeaveSlot(int code, Datum arg)
{
	pg_atomic_clear_flag(&MySlot->taken);
	UseSlot(&PrivateSlot);
}

/* Add the waits that this backend had before it got its slot. */
static void
AddEarlierWaits(LockKind kind)
{
	const Waits *earlier = &PrivateSlot.waits[kind];
	Waits *waits = &MySlot->waits[kind];

	waits->count += earlier->count;
	waits->waiter.spins += earlier->waiter.spins;
	waits->waiter.sleeps += earlier->waiter.sleeps;
	waits->sampled |= earlier->sampled;
	for (const Site *old = earlier->sites; old < earlier->sites + MAX_SITES && old->key != 0; old++)
	{
		Site *site = RecordWait(kind, old->key, earlier->longest, old->waited);

		if (site->name[0] == '\0')
			strlcpy(site->name, old->name, NAMEDATALEN);
	}
}

/*
 * Take a free slot if we have none.  This runs in a backend's first transaction, during its
 * start-up.
 */
static void
TakeSlot(XactEvent event, void *arg)
{
	if (MySlot != &PrivateSlot || MyBackendType != B_BACKEND)
		return;

	for (Slot *slot = Control->slots; slot < Control->slots + MAX_SLOTS; slot++)
		if (pg_atomic_test_set_flag(&slot->taken))
		{
			slot->was_taken = true;
			UseSlot(slot);
			for (int kind = 0; kind < LOCK_KINDS; kind++)
				AddEarlierWaits(kind);
			on_proc_exit(LeaveSlot, 0);
			return;
		}
}

/* Create the control block.  Call this in the postmaster, whose children inherit the mapping. */
void
MapControlBlock(void)
{
	Control =
		mmap(NULL, sizeof(ControlBlock), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (Control == MAP_FAILED)
		ereport(FATAL,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not map %zu bytes for counting waits: %m", sizeof(ControlBlock)));

	pg_atomic_init_u32(&Control->generation, 0);
	for (int i = 0; i < MAX_SLOTS; i++)
		pg_atomic_init_flag(&Control->slots[i].taken);
	UseSlot(&PrivateSlot);
	RegisterXactCallback(TakeSlot, NULL);
}

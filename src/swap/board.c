/*-------------------------------------------------------------------------
 *
 * board.c
 *	  A process's part of the board: its slot, and the way that it has last seen.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>

#include "access/xact.h"
#include "storage/ipc.h"

#include "swap/board.h"

/* A turn that is never on the board for long, since it is odd. */
#define NO_TURN PG_UINT32_MAX

Board *TheBoard;

/* The server's own processes wait like the clients, but nobody reads their counts. */
static Slot PrivateSlot;
Slot *MySlot = &PrivateSlot;

uint32 SeenTurns[LOCK_KINDS];

/*
 * Return the current way for a kind of lock, and give its options to this process's waiter.  If the
 * turn moves on while we copy the way, the copy may be a mix of two.
 */
Way
FollowBoard(LockKind kind)
{
	static pg_atomic_uint32 never_stopped;
	Waiter *me = &MySlot->waits[kind].waiter;
	Way way;

	do
	{
		SeenTurns[kind] = pg_atomic_read_u32(&TheBoard->turn);
		pg_read_barrier();
		way = SeenTurns[kind] % 2 == 0 && TheBoard->way.kind == kind ? TheBoard->way : (Way){kind};
		pg_read_barrier();
	} while (TurnHasChanged(kind));

	me->phase = &never_stopped;
	me->options = way.options;
	me->prng = me->prng ? me->prng : (Prng) MyProcPid;
	return way;
}

/*
 * Note a wait of some length, which stands for so much waiting in all.  Returns its site, which the
 * caller has to name if it is new.  The last site takes those for which there is no room.
 */
Site *
ChargeWait(LockKind kind, uintptr_t key, int64 length, int64 weight)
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
		SeenTurns[kind] = NO_TURN;
}

static void
LeaveSlot(int code, Datum arg)
{
	pg_atomic_clear_flag(&MySlot->taken);
	UseSlot(&PrivateSlot);
}

/* A backend's first transaction is part of its start, and that is when it takes a slot. */
static void
TakeSlot(XactEvent event, void *arg)
{
	if (MySlot != &PrivateSlot || MyBackendType != B_BACKEND)
		return;

	for (Slot *slot = TheBoard->slots; slot < TheBoard->slots + MAX_SLOTS; slot++)
		if (pg_atomic_test_set_flag(&slot->taken))
		{
			UseSlot(slot);
			on_proc_exit(LeaveSlot, 0);
			return;
		}
}

/* Call it in the postmaster, whose children inherit the mapping. */
void
MapBoard(void)
{
	TheBoard = mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (TheBoard == MAP_FAILED)
		ereport(FATAL,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not map %zu bytes for counting waits: %m", sizeof(Board)));

	pg_atomic_init_u32(&TheBoard->turn, 0);
	for (int i = 0; i < MAX_SLOTS; i++)
		pg_atomic_init_flag(&TheBoard->slots[i].taken);
	UseSlot(&PrivateSlot);
	RegisterXactCallback(TakeSlot, NULL);
}

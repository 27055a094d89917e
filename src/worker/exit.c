/*-------------------------------------------------------------------------
 *
 * exit.c
 *	  Leaving without changing the server's spins_per_delay.
 *
 * An exiting process blends its own spins_per_delay into the server's, from
 * which every later backend starts.  Ours says nothing about the server's
 * locks, so just before that we copy the server's value, and the blend changes
 * nothing.
 *
 * But the server blends under a spinlock, and a process that has to wait for
 * that lock raises its own value by 100 first.  Workers that exit together
 * would do that to each other.  Repairing the server's value afterwards could
 * undo some other backend's update, as most versions do not export the lock.
 * So workers take turns through that part of their exit, and we never write the
 * server's value ourselves.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/proc.h"

#include "port/compat.h"
#include "port/futex_calls.h"
#include "worker/exit.h"

/* A turn takes microseconds.  A worker that keeps one this long may be frozen. */
#define TURN_PATIENCE (200 * NS_PER_MSEC)

/* The pid of the worker whose turn it is, or 0. */
static pg_atomic_uint32 *Turn;

static void
AwaitTurn(void)
{
	struct timespec timeout = NsTimespec(TURN_PATIENCE);
	uint32 holder = 0;

	while (!pg_atomic_compare_exchange_u32(Turn, &holder, MyProcPid))
	{
		int64 give_up = NowNs() + TURN_PATIENCE;

		while (pg_atomic_read_u32(Turn) == holder && holder != 0 && NowNs() < give_up)
			FutexWait(Turn, holder, &timeout);

		/* If the same worker still has the turn, the next exchange takes it away. */
		if (NowNs() < give_up)
			holder = 0;
	}
}

/* This runs just before the server's own callback, which does the blending. */
static void
BeginTurn(int code, Datum arg)
{
	if (Turn)
		AwaitTurn();
	set_spins_per_delay(ProcGlobal->spins_per_delay);
}

static void
EndTurn(int code, Datum arg)
{
	uint32 me = MyProcPid;

	if (Turn && pg_atomic_compare_exchange_u32(Turn, &me, 0))
		FutexWake(Turn, 1);
}

/* exit_turn is NULL if the leader runs an older library. */
void
ArrangeQuietExit(pg_atomic_uint32 *exit_turn)
{
	Turn = exit_turn;
	on_shmem_exit(BeginTurn, 0);
	on_proc_exit(EndTurn, 0);
}

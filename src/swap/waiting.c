/*-------------------------------------------------------------------------
 *
 * waiting.c
 *	  What a swapped server runs in place of s_lock().
 *
 * The first try and the release are inlined all over the server, and stay as they are.
 * Only a failed first try comes here, and goes on to the wait of one of the hammer's
 * locks.  Buffer headers and the wait lists of LWLocks have loops of their own, and
 * keep the server's way.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>

#include "access/xact.h"
#include "storage/ipc.h"

/*
 * Reading the clock prolongs a wait and the hold that follows it.  A wait that parks or has
 * so many failed tries is slow anyway, so it is timed from then on.  The server never sleeps
 * any sooner.  The part before that is timed in only one wait of so many.
 */
#define LONG_WAIT_TRIES 10
#define WAITS_PER_SAMPLE 61

static uint64 LongFromSpin; /* the count of spins at which this wait gets there */
static void BeginLongWait(void);

#define WAIT_GOES_ON(me, parking) \
	(unlikely((parking) || (me)->spins == LongFromSpin) ? BeginLongWait() : (void) 0)

#define MyLock TtasLock
#include "locks/ttas.c" /* NOLINT(bugprone-suspicious-include) */
#undef MyLock

#define MyLock PostgresLock
extern const LockType MyLock;
#include "locks/postgres.c" /* NOLINT(bugprone-suspicious-include) */

#include "shared/delay_times.h"
#include "swap/board.h"
#include "swap/code.h"

Board *TheBoard;

/* Many waits are hardly longer than the reading of the clock that they include. */
static int64 ClockCost;

/* The server's own processes wait like the clients, but nobody reads their counts. */
static Slot PrivateSlot;
Slot *MySlot = &PrivateSlot;

/* How this process waits, as of the turn that it last saw. */
static uint32 MyTurn = PG_UINT32_MAX;
static AcquireFunction MyWait; /* NULL for the server's own way */
static int MyLongTries;
static int ServerSpins;

/* When the current wait began, and when it became a long one; 0 where that was not timed. */
static int64 SampledSince;
static int64 LongSince;
static int UntilSample = WAITS_PER_SAMPLE;

/* A patch would sleep as the server does, so here we do without the exact sleep of port/sleep.c. */
void
SleepFor(int64 ns)
{
	pg_usleep((long) (ns / NS_PER_USEC));
}

/*
 * The server shows its spins_per_delay only as (15 * shared + spins_per_delay) / 16.
 * With each shared value from 0 to 15, that rounds off each remainder once.
 */
static int
SpinsPerDelay(void)
{
	int sum = 0;

	for (int shared = 0; shared < 16; shared++)
		sum += update_spins_per_delay(shared) - 15 * shared / 16;
	return sum;
}

/* "postgres spins=N" must not retune the waits that we leave alone, or the next candidate's. */
static bool
WaitWithFixedSpins(Waiter *me, void *state)
{
	PostgresPrepare(me);
	(void) PostgresWait(me, state);
	set_spins_per_delay(ServerSpins);
	return true;
}

/* If the turn moves on while we copy the way, the copy may be a mix of two. */
static pg_noinline void
FollowBoard(Waiter *me)
{
	static pg_atomic_uint32 never_stopped;
	Way way;
	int fixed_spins;

	do
	{
		MyTurn = pg_atomic_read_u32(&TheBoard->turn);
		pg_read_barrier();
		way = MyTurn % 2 != 0 ? (Way){0} : TheBoard->way;
		pg_read_barrier();
	} while (MyTurn != pg_atomic_read_u32(&TheBoard->turn));

	me->phase = &never_stopped;
	me->options = way.options;
	fixed_spins = way.ttas ? 0 : ((const PostgresOptions *) OptionsOf(me))->spins;
	MyWait = fixed_spins > 0 ? WaitWithFixedSpins : NULL;
	MyLongTries = fixed_spins > 0 ? Min(fixed_spins, LONG_WAIT_TRIES) : LONG_WAIT_TRIES;
	if (way.ttas)
		MyWait = TtasVariants[TtasVariant(&way.options)].wait;

	/* spins=adaptive starts from what the server has learnt under this load. */
	ServerSpins = SpinsPerDelay();
	me->scratch = ServerSpins;
}

/* The last entry takes the callers for which there is no room. */
static Site *
FindSite(const void *address, const char *func)
{
	Site *site = MySlot->sites;
	Site *last = site + MAX_SITES - 1;

	while (site < last && site->address != NULL && site->address != address)
		site++;
	if (site->address == NULL)
	{
		char name[MAXPGPATH];

		site->address = address;
		NameCaller(name, site < last ? address : NULL, func);
		strlcpy(site->name, last_dir_separator(name) ? last_dir_separator(name) + 1 : name,
				NAMEDATALEN);
	}
	return site;
}

static pg_noinline void
BeginLongWait(void)
{
	if (LongSince == 0)
		LongSince = NowNs();
}

/* Charge what was timed of a wait to its caller. */
static pg_noinline void
EndTimedWait(const void *caller, const char *func)
{
	int64 now = NowNs();
	int64 rest = LongSince ? now - LongSince : 0;
	int64 first = SampledSince ? Max(now - rest - SampledSince - ClockCost, 0) : 0;

	FindSite(caller, func)->waited += WAITS_PER_SAMPLE * first + rest;
	MySlot->longest_wait = Max(MySlot->longest_wait, first + rest);
	SampledSince = LongSince = 0;
}

/* The server's would return the number of sleeps, which nobody uses. */
static int
SwappedSLock(volatile slock_t *lock, const char *file, int line, const char *func)
{
	Waiter *me = &MySlot->waiter;

	if (unlikely(pg_atomic_read_u32(&TheBoard->turn) != MyTurn))
		FollowBoard(me);

	MySlot->waits++;
	LongFromSpin = me->spins + MyLongTries;
	if (unlikely(--UntilSample == 0))
	{
		UntilSample = WAITS_PER_SAMPLE;
		SampledSince = NowNs();
	}
	(void) (MyWait ? MyWait(me, (void *) lock) : PostgresWait(me, (void *) lock));
	if (unlikely(SampledSince != 0 || LongSince != 0))
		EndTimedWait(__builtin_return_address(0), func);
	return 0;
}

static void
LeaveSlot(int code, Datum arg)
{
	pg_atomic_clear_flag(&MySlot->taken);
	MySlot = &PrivateSlot;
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
			MySlot = slot;
			MySlot->waiter.prng = MyProcPid;
			MyTurn = PG_UINT32_MAX;
			on_proc_exit(LeaveSlot, 0);
			return;
		}
}

/* Call it in the postmaster, whose children inherit the mapping.  Returns any obstacle. */
const char *
SwapWaits(void)
{
	TheBoard = mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (TheBoard == MAP_FAILED)
		return "memory is short";

	pg_atomic_init_u32(&TheBoard->turn, 0);
	for (int i = 0; i < MAX_SLOTS; i++)
		pg_atomic_init_flag(&TheBoard->slots[i].taken);
	ClockCost = (int64) TimeClock();
	RegisterXactCallback(TakeSlot, NULL);
	return RedirectSLock(SwappedSLock, NULL);
}

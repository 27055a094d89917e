/*-------------------------------------------------------------------------
 *
 * counting.c
 *	  What a server whose locks are counted runs in place of its lock functions.
 *
 * Each of these calls the original, and counts the call in this process's ledger.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>

#include "storage/ipc.h"

#include "swap/code.h"
#include "profile/ledger.h"

/* A ledger with so many sites takes no new callers, and with so many, no new tranches either. */
#define SITES_WITH_CALLERS (LEDGER_SITES * 3 / 4)
#define SITES_WITH_TRANCHES (LEDGER_SITES - ACCESS_RELEASE - 1)

Census *TheCensus;
Ledger *MyLedger;
LockFunctions Uncounted;

static uint32 MyTurn;
static shmem_startup_hook_type NextStartupHook;

/* Find this process's ledger, and empty it if it is of an earlier turn. */
static pg_noinline void
OpenLedger(void)
{
	MyLedger = &TheCensus->ledgers[MyProc - ProcGlobal->allProcs];
	MyTurn = pg_atomic_read_u32(&TheCensus->turn);
	TimedHolds = 0;
	if (MyLedger->turn == MyTurn)
		return;
	memset(MyLedger, 0, offsetof(Ledger, names));
	MyLedger->turn = MyTurn;
}

static pg_noinline int16
AddSite(const void *caller, int tranche, Access access, const char *func)
{
	SiteNames *names = &MyLedger->names[MyLedger->site_count];

	/* We name the lock now, since no other process may know its tranche. */
	PauseHolds();
	strlcpy(names->lock, tranche == NO_TRANCHE ? "other locks" : TrancheName(tranche), NAMEDATALEN);
	NameCaller(names->function, caller, func);
	AddExportedCaller(names->function, caller);
	MyLedger->sites[MyLedger->site_count] =
		(CallSite){caller, tranche, access, .next_sample = 1, .period = 1};
	pg_write_barrier();
	ResumeHolds();
	return (int16) ++MyLedger->site_count;
}

/* Return the bucket that has a site, or else the free one that is to have it. */
static pg_always_inline int16 *
FindBucket(const void *caller, int tranche, Access access)
{
	for (size_t place = (uintptr_t) caller + (size_t) tranche * 37 + access;; place++)
	{
		int16 *bucket = &MyLedger->buckets[place % SITE_BUCKETS];
		const CallSite *site = MyLedger->sites + *bucket;

		if (*bucket == 0 ||
			(site[-1].caller == caller && site[-1].tranche == tranche && site[-1].access == access))
			return bucket;
	}
}

/* Add a site, or where there is no room for it, find the one that takes its overflow. */
static pg_noinline int16
MakeSite(const void *caller, int tranche, Access access, const char *func)
{
	int16 *bucket;

	if (MyLedger->site_count >= SITES_WITH_CALLERS)
		caller = NULL;
	if (MyLedger->site_count >= SITES_WITH_TRANCHES && *FindBucket(caller, tranche, access) == 0)
		tranche = NO_TRANCHE;
	bucket = FindBucket(caller, tranche, access);
	if (*bucket == 0)
		*bucket = AddSite(caller, tranche, access, func);
	return *bucket;
}

/*
 * Count a call, and return its site.  That is NULL in a process without a
 * PGPROC, which has no ledger, and for the calls that we make ourselves.
 */
static pg_always_inline CallSite *
Count(const void *caller, int tranche, Access access, const char *func)
{
	int16 number;
	CallSite *site;

	if (unlikely(MyProc == NULL || Paused))
		return NULL;
	if (unlikely(pg_atomic_read_u32(&TheCensus->turn) != MyTurn))
		OpenLedger();

	number = *FindBucket(caller, tranche, access);
	site =
		&MyLedger->sites[(likely(number) ? number : MakeSite(caller, tranche, access, func)) - 1];
	site->count++;
	return site;
}

static pg_always_inline void
SampleIfDue(CallSite *site, const volatile void *lock)
{
	if (unlikely(TimedHolds > 0))
		NoteCall(lock, false);
	if (site && unlikely(site->count >= site->next_sample))
		BeginSample(site, lock);
}

static pg_always_inline void
CountAcquisition(LWLock *lock, LWLockMode mode, Access if_exclusive, const void *caller)
{
	SampleIfDue(
		Count(caller, lock->tranche, mode == LW_SHARED ? ACCESS_SHARED : if_exclusive, NULL), lock);
}

/* The original returns false if it has slept. */
static bool
CountedAcquire(LWLock *lock, LWLockMode mode)
{
	bool at_once = Uncounted.acquire(lock, mode);

	if (unlikely(!at_once))
		LockWaits++;
	CountAcquisition(lock, mode, ACCESS_EXCLUSIVE, __builtin_return_address(0));
	return at_once;
}

static bool
CountedTry(LWLock *lock, LWLockMode mode)
{
	bool acquired = Uncounted.try_acquire(lock, mode);

	if (acquired)
		CountAcquisition(lock, mode, ACCESS_TRIED, __builtin_return_address(0));
	return acquired;
}

static bool
CountedAcquireOrWait(LWLock *lock, LWLockMode mode)
{
	bool acquired = Uncounted.acquire_or_wait(lock, mode);

	if (acquired)
		CountAcquisition(lock, mode, ACCESS_OR_WAIT, __builtin_return_address(0));
	else
		LockWaits++;
	return acquired;
}

/* An atomic operation waits for all that comes before it, so we count afterwards. */
static void
CountedRelease(LWLock *lock)
{
	int tranche = lock->tranche;

	if (unlikely(TimedHolds > 0))
		NoteCall(lock, true);
	Uncounted.release(lock);
	(void) Count(NULL, tranche, ACCESS_RELEASE, NULL);
}

/* Only now is the number of PGPROCs known.  A ledger takes no memory until it is written. */
static void
MapLedgers(void)
{
	size_t size = offsetof(Census, ledgers) + ProcGlobal->allProcCount * sizeof(Ledger);

	if (TheCensus == NULL)
		TheCensus = mmap(NULL, size, PROT_READ | PROT_WRITE,
						 MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (TheCensus == MAP_FAILED)
		ereport(FATAL,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not map %zu bytes for counting locks: %m", size),
				errhint("Lower max_connections."));
	pg_atomic_init_u32(&TheCensus->turn, 1);
	if (NextStartupHook)
		NextStartupHook();
}

/* Call it in the postmaster.  Returns any obstacle. */
const char *
CountLWLocks(void)
{
	const Redirection functions[] = {
		{LWLockAcquire, CountedAcquire, &Uncounted.acquire},
		{LWLockConditionalAcquire, CountedTry, &Uncounted.try_acquire},
		{LWLockAcquireOrWait, CountedAcquireOrWait, &Uncounted.acquire_or_wait},
		{LWLockRelease, CountedRelease, &Uncounted.release}};

	NextStartupHook = shmem_startup_hook;
	shmem_startup_hook = MapLedgers;
	return RedirectAll(functions, lengthof(functions));
}

/* Every acquisition comes here, since its own first try has been removed. */
static int
CountedSLock(volatile slock_t *lock, const char *file, int line, const char *func)
{
	SampleIfDue(Count(__builtin_return_address(0), NO_TRANCHE, ACCESS_SPIN, func), lock);
	return SERVER_TAS(lock) ? Uncounted.s_lock(lock, file, line, func) : 0;
}

/* Call it in the postmaster, after the above.  Returns any obstacle. */
const char *
CountSpinlocks(void)
{
	const char *obstacle = RedirectSLock(CountedSLock, (void **) &Uncounted.s_lock);

	return obstacle ? obstacle : FailFirstTries();
}

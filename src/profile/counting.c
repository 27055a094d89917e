/*-------------------------------------------------------------------------
 *
 * counting.c
 *	  Our replacements for the server's lock functions, while its locks are profiled.
 *
 * Each of them calls the original, and adds the call to this process's counters.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>

#include "storage/ipc.h"

#include "profile/counters.h"
#include "swap/code.h"

/*
 * Once a process has SITES_WITH_CALLERS sites, it no longer tells new callers apart.  Once it has
 * SITES_WITH_TRANCHES, it no longer tells new tranches apart either.  That leaves one site for
 * each kind of access.
 */
#define SITES_WITH_CALLERS (MAX_CALL_SITES * 3 / 4)
#define SITES_WITH_TRANCHES (MAX_CALL_SITES - ACCESS_RELEASE - 1)

LockProfile *Profile;
ProcessCounters *MyCounters;
LockFunctions Originals;

static uint32 MyGeneration;
static shmem_startup_hook_type NextStartupHook;

/* Find this process's counters, and reset them if they are of an earlier generation. */
static pg_noinline void
AttachCounters(void)
{
	MyCounters = &Profile->processes[MyProc - ProcGlobal->allProcs];
	MyGeneration = pg_atomic_read_u32(&Profile->generation);
	TimedHolds = 0;
	if (MyCounters->generation == MyGeneration)
		return;
	memset(MyCounters, 0, offsetof(ProcessCounters, names));
	MyCounters->generation = MyGeneration;
}

static pg_noinline int16
AddSite(const void *caller, int tranche, Access access, const char *func)
{
	SiteNames *names = &MyCounters->names[MyCounters->site_count];

	/* We name the lock now, since no other process may know its tranche. */
	PauseHolds();
	strlcpy(names->lock, tranche == NO_TRANCHE ? "other locks" : TrancheName(tranche), NAMEDATALEN);
	NameCaller(names->function, caller, func);
	AddExportedCaller(names->function, caller);
	MyCounters->sites[MyCounters->site_count] =
		(CallSite){caller, tranche, access, .next_sample = 1, .period = 1};
	pg_write_barrier();
	ResumeHolds();
	return (int16) ++MyCounters->site_count;
}

/* Return the hash bucket of a site, or if the site is new, the free bucket for it. */
static pg_always_inline int16 *
FindBucket(const void *caller, int tranche, Access access)
{
	/* Any odd factor will do that keeps the tranches of one caller some buckets apart. */
	size_t hash = (uintptr_t) caller + (size_t) tranche * 37 + access;

	for (size_t place = hash;; place++)
	{
		int16 *bucket = &MyCounters->buckets[place % SITE_BUCKETS];
		const CallSite *site;

		if (*bucket == 0)
			return bucket;
		site = &MyCounters->sites[*bucket - 1];
		if (site->caller == caller && site->tranche == tranche && site->access == access)
			return bucket;
	}
}

/* Add a site.  If there is no room for it, return the site that collects such calls. */
static pg_noinline int16
MakeSite(const void *caller, int tranche, Access access, const char *func)
{
	int16 *bucket;

	if (MyCounters->site_count >= SITES_WITH_CALLERS)
		caller = NULL;
	if (MyCounters->site_count >= SITES_WITH_TRANCHES && *FindBucket(caller, tranche, access) == 0)
		tranche = NO_TRANCHE;
	bucket = FindBucket(caller, tranche, access);
	if (*bucket == 0)
		*bucket = AddSite(caller, tranche, access, func);
	return *bucket;
}

/*
 * Count a call, and return its site.  Returns NULL in a process without a PGPROC, which has no
 * counters, and for the calls that we make ourselves.
 */
static pg_always_inline CallSite *
Count(const void *caller, int tranche, Access access, const char *func)
{
	int16 number;
	CallSite *site;

	if (unlikely(MyProc == NULL || Paused))
		return NULL;
	if (unlikely(pg_atomic_read_u32(&Profile->generation) != MyGeneration))
		AttachCounters();

	number = *FindBucket(caller, tranche, access);
	if (unlikely(number == 0))
		number = MakeSite(caller, tranche, access, func);
	site = &MyCounters->sites[number - 1];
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
	Access access = mode == LW_SHARED ? ACCESS_SHARED : if_exclusive;
	CallSite *site = Count(caller, lock->tranche, access, NULL);

	SampleIfDue(site, lock);
}

/* The original returns false if it has slept. */
static bool
CountedAcquire(LWLock *lock, LWLockMode mode)
{
	bool at_once = Originals.acquire(lock, mode);

	if (unlikely(!at_once))
		LockWaits++;
	CountAcquisition(lock, mode, ACCESS_EXCLUSIVE, __builtin_return_address(0));
	return at_once;
}

static bool
CountedTry(LWLock *lock, LWLockMode mode)
{
	bool acquired = Originals.try_acquire(lock, mode);

	if (acquired)
		CountAcquisition(lock, mode, ACCESS_TRIED, __builtin_return_address(0));
	return acquired;
}

static bool
CountedAcquireOrWait(LWLock *lock, LWLockMode mode)
{
	bool acquired = Originals.acquire_or_wait(lock, mode);

	if (acquired)
		CountAcquisition(lock, mode, ACCESS_OR_WAIT, __builtin_return_address(0));
	else
		LockWaits++;
	return acquired;
}

/* The release's atomic operation would wait for our writes to finish, so we count after it. */
static void
CountedRelease(LWLock *lock)
{
	int tranche = lock->tranche;

	if (unlikely(TimedHolds > 0))
		NoteCall(lock, true);
	Originals.release(lock);
	(void) Count(NULL, tranche, ACCESS_RELEASE, NULL);
}

/*
 * Allocate the counters.  This is a shmem_startup_hook, since the number of PGPROCs is not known
 * earlier.  A process's counters take no memory until they are written.
 */
static void
MapCounters(void)
{
	size_t size =
		offsetof(LockProfile, processes) + ProcGlobal->allProcCount * sizeof(ProcessCounters);

	if (Profile == NULL)
		Profile = mmap(NULL, size, PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (Profile == MAP_FAILED)
		ereport(FATAL,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not map %zu bytes for counting locks: %m", size),
				errhint("Lower max_connections."));
	pg_atomic_init_u32(&Profile->generation, 1);
	if (NextStartupHook)
		NextStartupHook();
}

/* Call this in the postmaster.  Returns the reason for any failure. */
const char *
CountLWLocks(void)
{
	const Redirection functions[] = {
		{LWLockAcquire, CountedAcquire, &Originals.acquire},
		{LWLockConditionalAcquire, CountedTry, &Originals.try_acquire},
		{LWLockAcquireOrWait, CountedAcquireOrWait, &Originals.acquire_or_wait},
		{LWLockRelease, CountedRelease, &Originals.release}};

	NextStartupHook = shmem_startup_hook;
	shmem_startup_hook = MapCounters;
	return RedirectAll(functions, lengthof(functions));
}

/* Replaces s_lock().  Every acquisition comes here, since the fast paths have been removed. */
static int
CountedSLock(volatile slock_t *lock, const char *file, int line, const char *func)
{
	CallSite *site = Count(__builtin_return_address(0), NO_TRANCHE, ACCESS_SPIN, func);

	SampleIfDue(site, lock);
	if (SERVER_TAS(lock))
		return Originals.s_lock(lock, file, line, func);
	return 0;
}

/* Call this in the postmaster, after CountLWLocks().  Returns the reason for any failure. */
const char *
CountSpinlocks(void)
{
	const char *failure = RedirectSLock(CountedSLock, (void **) &Originals.s_lock);

	return failure ? failure : RemoveAllFastPaths();
}

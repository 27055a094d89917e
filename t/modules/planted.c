/*-------------------------------------------------------------------------
 *
 * planted.c
 *	  Locks that are taken a known number of times, and held for a known time.
 *
 * This is part of the library of probe.c, which each backend loads only when it is first called.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>

#include "fmgr.h"
#include "storage/dsm.h"
#include "storage/shmem.h"
#include "utils/builtins.h"

#include "port/clock.h"
#include "port/compat.h"
#include "shared/delay_times.h"

PG_FUNCTION_INFO_V1(planted_exclusive);
PG_FUNCTION_INFO_V1(planted_or_wait);
PG_FUNCTION_INFO_V1(planted_shared);
PG_FUNCTION_INFO_V1(planted_nest);
PG_FUNCTION_INFO_V1(planted_private);
PG_FUNCTION_INFO_V1(planted_tranches);
PG_FUNCTION_INFO_V1(planted_nameless);
PG_FUNCTION_INFO_V1(planted_spinlock);
PG_FUNCTION_INFO_V1(planted_spinlock_hold);
PG_FUNCTION_INFO_V1(planted_flag);

#define MAX_FAMILIES 16
#define MANY_TRANCHES 700

/* The LWLocks of one name.  They are in a segment that each process maps at another address. */
typedef struct Family
{
	int tranche;
	dsm_handle handle;
} Family;

typedef struct Attached
{
	char name[NAMEDATALEN];
	LWLockPadded *locks;
} Attached;

static void
CreateFamily(Family *family, const char *name, int count)
{
	dsm_segment *segment = dsm_create(count * sizeof(LWLockPadded), 0);
	LWLockPadded *locks = dsm_segment_address(segment);

	*family = (Family){NewTranche(name), dsm_segment_handle(segment)};
	for (int i = 0; i < count; i++)
		LWLockInitialize(&locks[i].lock, family->tranche);
	dsm_pin_segment(segment);
	dsm_detach(segment);
}

static LWLockPadded *
AttachFamily(const char *name, int count)
{
	bool found;
	Family *family;
	dsm_segment *segment;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	family = ShmemInitStruct(name, sizeof(Family), &found);
	if (!found)
		CreateFamily(family, name, count);
	LWLockRelease(AddinShmemInitLock);
#if PG_VERSION_NUM < 190000
	LWLockRegisterTranche(family->tranche, name);
#endif

	(void) mmap(NULL, (size_t) (1 + MyProcPid % 64) << 22, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
				-1, 0);
	segment = dsm_attach(family->handle);
	dsm_pin_mapping(segment);
	return dsm_segment_address(segment);
}

/* The first three arguments are a name, the number of locks that have it, and one's place. */
static LWLock *
LockArg(FunctionCallInfo fcinfo)
{
	static Attached families[MAX_FAMILIES];
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	Attached *family = families;

	while (family->locks && strcmp(family->name, name) != 0)
		family++;
	if (family->locks == NULL)
	{
		strlcpy(family->name, name, NAMEDATALEN);
		family->locks = AttachFamily(family->name, PG_GETARG_INT32(1));
	}
	return &family->locks[PG_GETARG_INT32(2)].lock;
}

/*
 * Run for so many nanoseconds, or if those are negative, sleep.  The first
 * reading of the clock takes time too, and the last overshoots by half of one.
 */
static void
PassTime(int32 ns)
{
	static int64 overhead;

	if (overhead == 0)
		overhead = (int64) (1.5 * TimeClock());
	if (ns < 0)
		pg_usleep(-ns / NS_PER_USEC);
	for (int64 end = ns > 0 ? NowNs() + ns - overhead : 0; end > 0 && NowNs() < end;)
		pg_compiler_barrier();
}

/* planted_exclusive(name, locks, place, times, hold) */
Datum
planted_exclusive(PG_FUNCTION_ARGS)
{
	LWLock *lock = LockArg(fcinfo);

	PassTime(0);
	for (int32 i = 0; i < PG_GETARG_INT32(3); i++)
	{
		LWLockAcquire(lock, LW_EXCLUSIVE);
		PassTime(PG_GETARG_INT32(4));
		LWLockRelease(lock);
	}
	PG_RETURN_INT32(0);
}

/* planted_or_wait(name, locks, place, hold) takes its lock as a flush of the WAL does. */
Datum
planted_or_wait(PG_FUNCTION_ARGS)
{
	LWLock *lock = LockArg(fcinfo);

	while (!LWLockAcquireOrWait(lock, LW_EXCLUSIVE))
		pg_compiler_barrier();
	PassTime(PG_GETARG_INT32(3));
	LWLockRelease(lock);
	PG_RETURN_INT32(0);
}

/* A function that is not exported, and takes a lock that may be refused. */
static pg_noinline void
TryToShare(LWLock *lock)
{
	while (!LWLockConditionalAcquire(lock, LW_SHARED))
		pg_usleep(10);
	LWLockRelease(lock);
}

/* planted_shared(name, locks, place, times) */
Datum
planted_shared(PG_FUNCTION_ARGS)
{
	LWLock *lock = LockArg(fcinfo);

	for (int32 i = 0; i < PG_GETARG_INT32(3); i++)
		TryToShare(lock);
	PG_RETURN_INT32(0);
}

/* planted_private(times) takes a lock that each process has for itself, at the same address. */
Datum
planted_private(PG_FUNCTION_ARGS)
{
	static LWLock lock;

	LWLockInitialize(&lock, LWTRANCHE_SHARED_TIDBITMAP);
	for (int32 i = 0; i < PG_GETARG_INT32(0); i++)
	{
		LWLockAcquire(&lock, LW_EXCLUSIVE);
		LWLockRelease(&lock);
	}
	PG_RETURN_INT32(0);
}

/* planted_nest(name, locks, place, inner) holds a lock while it takes the next so many times. */
Datum
planted_nest(PG_FUNCTION_ARGS)
{
	LWLock *lock = LockArg(fcinfo);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	for (int32 i = 0; i < PG_GETARG_INT32(3); i++)
		TryToShare(&((LWLockPadded *) lock)[1].lock);
	LWLockRelease(lock);
	PG_RETURN_INT32(0);
}

/* planted_tranches() takes one lock of each of more tranches than a process can count. */
Datum
planted_tranches(PG_FUNCTION_ARGS)
{
	LWLock lock;

	for (int i = 0; i < MANY_TRANCHES; i++)
	{
		LWLockInitialize(&lock, LWTRANCHE_FIRST_USER_DEFINED + 100 + i);
		LWLockAcquire(&lock, LW_EXCLUSIVE);
		LWLockRelease(&lock);
	}
	PG_RETURN_INT32(0);
}

/* planted_nameless() takes the lock that LWLOCK_STATS uses, for which a server may have no name. */
Datum
planted_nameless(PG_FUNCTION_ARGS)
{
	LWLockAcquire(&MainLWLockArray[0].lock, LW_EXCLUSIVE);
	LWLockRelease(&MainLWLockArray[0].lock);
	PG_RETURN_INT32(0);
}

typedef struct SharedSpinlock
{
	slock_t lock;
	int holder;
} SharedSpinlock;

static volatile SharedSpinlock *
AttachSpinlock(void)
{
	static SharedSpinlock *shared;
	bool found;

	if (shared)
		return shared;
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	shared = ShmemInitStruct("planted_spinlock", sizeof(*shared), &found);
	if (!found)
		SpinLockInit(&shared->lock);
	LWLockRelease(AddinShmemInitLock);
	return shared;
}

/* planted_spinlock(times) takes one that all processes share, and fails if it does not exclude. */
Datum
planted_spinlock(PG_FUNCTION_ARGS)
{
	volatile SharedSpinlock *shared = AttachSpinlock();
	int intrusions = 0;

	for (int32 i = 0; i < PG_GETARG_INT32(0); i++)
	{
		SpinLockAcquire(&shared->lock);
		shared->holder = MyProcPid;
		pg_memory_barrier();
		intrusions += shared->holder != MyProcPid;
		SpinLockRelease(&shared->lock);
	}
	if (intrusions > 0)
		elog(ERROR, "two processes held the spinlock");
	PG_RETURN_INT32(0);
}

/* planted_spinlock_hold(hold) holds the same spinlock once. */
Datum
planted_spinlock_hold(PG_FUNCTION_ARGS)
{
	volatile SharedSpinlock *shared = AttachSpinlock();

	PassTime(0);
	SpinLockAcquire(&shared->lock);
	PassTime(PG_GETARG_INT32(0));
	SpinLockRelease(&shared->lock);
	PG_RETURN_INT32(0);
}

/* planted_flag() fails unless an atomic flag works, whose instruction is that of a spinlock. */
Datum
planted_flag(PG_FUNCTION_ARGS)
{
	static pg_atomic_flag flag;

	pg_atomic_init_flag(&flag);
	if (!pg_atomic_test_set_flag(&flag) || pg_atomic_test_set_flag(&flag))
		elog(ERROR, "an atomic flag is broken");
	PG_RETURN_INT32(0);
}

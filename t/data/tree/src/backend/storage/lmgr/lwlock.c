/*
 * A stand-in for the server's file.  As a program, it makes a wait for each argument, which has a
 * letter and a number.  The letter is x for a writer, s for a reader, o for LWLockAcquireOrWait(),
 * or p for a writer of ProcArrayLock.  A writer keeps the lock for that number of delays.  After
 * the argument "sequence", each argument is only a number, and every pause is printed.
 *
 * This protects us against nothing, since there is only one process.
 */
#include "postgres.h"

#define LW_VAL_EXCLUSIVE 16
#define LW_LOCK_MASK 31
#define HOLD_INTERRUPTS()
#define LWLockDequeueSelf(lock) ((void) 0)
#define proclist_is_empty(list) (*(list) == 0)
#define lengthof(array) (sizeof(array) / sizeof((array)[0]))

typedef int16_t int16;
typedef enum { LW_EXCLUSIVE, LW_SHARED, LW_WAIT_UNTIL_FREE } LWLockMode;
typedef struct { int tranche; uint32 state; int waiters; } LWLock;

enum { LWTRANCHE_PROC_ARRAY, LWTRANCHE_WAL_INSERT };
const char *const names[] = {[LWTRANCHE_WAL_INSERT] = "WALInsert"};

static LWLock locks[] = {{LWTRANCHE_PROC_ARRAY}, {LWTRANCHE_WAL_INSERT}};
#define ProcArrayLock locks

static long held_until;
static bool queued;

#define pg_atomic_read_u32(state) (end_pause(), *(state) + (pauses < held_until ? LW_VAL_EXCLUSIVE : 0))
#define pg_atomic_compare_exchange_u32(state) (atomics++, true)
#define LWLockQueueSelf(lock, mode) (queued = true)
#define PGSemaphoreLock() (held_until = 0, true)

static bool
LWLockAttemptLock(LWLock *lock, LWLockMode mode)
{
	uint32 state = pg_atomic_read_u32(&lock->state);

	while (pauses < held_until)
		if (pg_atomic_compare_exchange_u32(state))
			break;
	return state != 0;
}

/*
 * LWLockAcquire - the stand-in
 *
 * If the lock is not available, sleep until it is.
 */
static bool
LWLockAcquire(LWLock *lock, LWLockMode mode)
{
	bool result = true;

	HOLD_INTERRUPTS();
	for (;;)
	{
		bool mustwait = LWLockAttemptLock(lock, mode);

		if (!mustwait)
		{
			break;
		}

		LWLockQueueSelf(lock, mode);
		mustwait = LWLockAttemptLock(lock, mode);
		if (!mustwait)
			LWLockDequeueSelf(lock);
		for (; !PGSemaphoreLock();)
			continue;
		result = false;
	}
	return result;
}

static bool
LWLockAcquireOrWait(LWLock *lock, LWLockMode mode)
{
	bool mustwait;

	HOLD_INTERRUPTS();
	mustwait = LWLockAttemptLock(lock, mode);

	if (mustwait)
	{
		LWLockQueueSelf(lock, LW_WAIT_UNTIL_FREE);
		mustwait = LWLockAttemptLock(lock, mode);
	}
	return !mustwait;
}

static int
print_sequence(char **holds)
{
	prints_sequence = true;
	for (; *holds; holds++)
	{
		held_until = pauses + atol(*holds);
		queued = false;
		LWLockAcquire(&locks[1], LW_EXCLUSIVE);
		printf(queued ? "queued\n" : "acquired\n");
	}
	return 0;
}

/* For each wait, print its delays, whether it queued, and what the function returned. */
int
main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], "sequence") == 0)
		return print_sequence(argv + 2);
	for (char **wait = argv + 1; *wait; wait++)
	{
		LWLock *lock = **wait == 'p' ? ProcArrayLock : &locks[1];
		bool result;

		pauses = queued = 0;
		held_until = atol(*wait + 1);
		result = **wait == 'o' ? LWLockAcquireOrWait(lock, LW_EXCLUSIVE) :
								 LWLockAcquire(lock, **wait == 's' ? LW_SHARED : LW_EXCLUSIVE);
		printf("%ld%s%s ", pauses, queued ? ",queued" : "", result ? ",true" : "");
	}
	return 0;
}

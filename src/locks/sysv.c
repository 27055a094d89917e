/*-------------------------------------------------------------------------
 *
 * sysv.c
 *	  System V semaphores, as the server once used in place of spinlocks.
 *
 * The set outlives a crash, so its key is one that the next run can find.
 * Only one run goes on at a time, so any set under that key is a leftover.
 *
 * Ordering: semop() is a full barrier.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/sem.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/hashfn.h"

#include "hammer.h"

/* The execute bit means nothing on a semaphore set, and marks it as ours. */
#define OUR_MODE S_IRWXU

typedef struct Semaphore
{
	int set;
	uint16 number;
} Semaphore;

/* The last argument of semctl(), which callers must declare themselves. */
typedef union SemctlArgument
{
	unsigned short *values;
	struct semid_ds *status;
} SemctlArgument;

/* A key for this data directory, even among containers that share their IPC. */
static key_t
SetKey(void)
{
	struct stat directory = {0};

	(void) stat(DataDir, &directory);
	return (key_t) ((hash_bytes_extended((const unsigned char *) DataDir, (int) strlen(DataDir),
										 directory.st_ino) &
					 PG_INT32_MAX) |
					1);
}

/* Remove our set, if there is one.  That also wakes everyone waiting on it. */
static void
SysvCleanup(void)
{
	struct semid_ds status = {0};
	int set = semget(SetKey(), 0, 0);

	if (set >= 0 &&
		semctl(set, 0, IPC_STAT, (SemctlArgument){.status = &status}) == 0 &&
		status.sem_perm.cuid == geteuid() &&
		(status.sem_perm.mode & (S_IRWXU | S_IRWXG | S_IRWXO)) == OUR_MODE)
		(void) semctl(set, 0, IPC_RMID);
}

/* A set of free semaphores. */
static int
CreateSet(int count)
{
	unsigned short *ones = palloc(count * sizeof(unsigned short));
	int set = semget(SetKey(), count, IPC_CREAT | IPC_EXCL | OUR_MODE);

	for (int i = 0; i < count; i++)
		ones[i] = 1;

	if (set < 0 || semctl(set, 0, SETALL, (SemctlArgument){.values = ones}) != 0)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_RESOURCES),
				errmsg("could not create a set of %d semaphores: %m", count),
				errhint("Ask for fewer with semaphores=N, or raise the kernel's limits on System V semaphores."));
	return set;
}

static void
SysvInit(void *state, int number, const Request *request)
{
	static int set;
	int wanted = request->strategy.semaphores;
	int count = Min(wanted ? wanted : MAX_SEMAPHORES, request->workload.locks);

	if (number == 0)
		set = CreateSet(count);
	*(Semaphore *) state = (Semaphore){set, (uint16) (number % count)};
}

static pg_attribute_always_inline bool
AddToSemaphore(const Semaphore *semaphore, int16 amount, int16 flags)
{
	struct sembuf operation = {.sem_num = semaphore->number, .sem_op = amount, .sem_flg = flags};

	return semop(semaphore->set, &operation, 1) == 0;
}

static pg_attribute_always_inline bool
SysvTry(Waiter *me, void *state)
{
	return AddToSemaphore(state, -1, IPC_NOWAIT);
}

static pg_attribute_always_inline bool
SysvWait(Waiter *me, void *state)
{
	while (!MustStop(me))
	{
		if (AddToSemaphore(state, -1, 0))
			return true;
		if (errno != EINTR)
			break;
	}
	return false;
}

static pg_attribute_always_inline void
SysvRelease(Waiter *me, void *state)
{
	(void) AddToSemaphore(state, 1, 0);
}

DEFINE_HAMMER(SysvHammer, SysvTry, SysvWait, SysvRelease);

const LockType SysvLock = {
	.hammer = SysvHammer,
	.options = OPTIONS_SYSV,
	.enters_kernel = true,
	.init = SysvInit,
	.cleanup = SysvCleanup,
};

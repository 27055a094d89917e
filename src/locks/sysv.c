/*-------------------------------------------------------------------------
 *
 * sysv.c
 *	  System V semaphores, as the server once used in place of spinlocks.
 *
 * Up to version 7.1, a waiter blocked in the semaphore, as with wait=block.  The
 * emulated spinlocks of later versions polled it from within s_lock(), as with
 * wait=poll.
 *
 * A semaphore set survives a crash, so we derive its key from the data directory, and
 * the next run can find it.  Only one run is in progress at a time, so any existing
 * set with that key is left over, and can be removed.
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

#include "locks/server_wait.h"

/* The execute bit means nothing on a semaphore set, and marks it as ours. */
#define OUR_MODE S_IRWXU

#define MAX_SEMAPHORES 32000

typedef enum SysvWaitMode
{
	WAIT_BLOCK,
	WAIT_POLL
} SysvWaitMode;

typedef struct SysvOptions
{
	int semaphores; /* 0: one for each lock */
	SysvWaitMode wait;
} SysvOptions;

static const Option SysvOptionTable[] = {
	{"semaphores", offsetof(SysvOptions, semaphores), OPTION_NUMBER, WORDS("each"), .min = 1,
	 .max = MAX_SEMAPHORES,
	 .description =
		 "Semaphores shared among the locks; each gives every lock its own, up to the limit"},
	{"wait", offsetof(SysvOptions, wait), OPTION_WORD, WORDS("block", "poll"),
	 .description = "Block in the semaphore, or poll it in the server's spin-and-sleep loop"},
	{NULL},
};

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

/* Return a key that is unique to this data directory, even among containers that share IPC. */
static key_t
SetKey(void)
{
	struct stat directory = {0};
	uint64 hash;

	(void) stat(DataDir, &directory);
	hash = hash_bytes_extended((const unsigned char *) DataDir, (int) strlen(DataDir),
							   directory.st_ino);

	/* The key must not be 0, which is IPC_PRIVATE. */
	return (key_t) ((hash & PG_INT32_MAX) | 1);
}

/* Remove our set, if there is one.  That also wakes everyone waiting on it. */
static void
SysvCleanup(void)
{
	struct semid_ds status = {0};
	int set = semget(SetKey(), 0, 0);

	if (set < 0 || semctl(set, 0, IPC_STAT, (SemctlArgument){.status = &status}) != 0)
		return;

	/* Another program could have a set with the same key. */
	if (status.sem_perm.cuid == geteuid() &&
		(status.sem_perm.mode & (S_IRWXU | S_IRWXG | S_IRWXO)) == OUR_MODE)
		(void) semctl(set, 0, IPC_RMID);
}

static int
CountSemaphores(const LockSet *locks)
{
	const SysvOptions *options = locks->options;

	return Min(options->semaphores ? options->semaphores : MAX_SEMAPHORES, locks->count);
}

/* Create the semaphore set, with every semaphore unlocked, and return its ID. */
static int
SysvCreate(const LockSet *locks)
{
	int count = CountSemaphores(locks);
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
SysvInit(void *state, const LockSet *locks, int number)
{
	*(Semaphore *) state = (Semaphore){locks->resource, (uint16) (number % CountSemaphores(locks))};
}

static pg_always_inline bool
AddToSemaphore(const Semaphore *semaphore, int16 amount, int16 flags)
{
	struct sembuf operation = {.sem_num = semaphore->number, .sem_op = amount, .sem_flg = flags};

	return semop(semaphore->set, &operation, 1) == 0;
}

static pg_always_inline bool
SysvTry(Waiter *me, void *state)
{
	return AddToSemaphore(state, -1, IPC_NOWAIT);
}

/* Try the semaphore once.  If the set has been removed, set me->scratch and end the wait. */
static pg_always_inline bool
SysvPoll(Waiter *me, void *state)
{
	if (SysvTry(me, state))
		return true;
	me->scratch = errno != EAGAIN && errno != EINTR;
	return me->scratch;
}

static pg_always_inline bool
SysvWait(Waiter *me, void *state)
{
	const SysvOptions *options = OptionsOf(me);

	if (options->wait == WAIT_POLL)
		return WaitAsServer(me, state, SysvPoll, true) && !me->scratch;

	while (!MustStop(me))
	{
		if (AddToSemaphore(state, -1, 0))
			return true;
		if (errno != EINTR)
			break;
	}
	return false;
}

static pg_always_inline void
SysvRelease(Waiter *me, void *state)
{
	(void) AddToSemaphore(state, 1, 0);
}

const LockType MyLock = {
	.protocol = {SysvTry, SysvWait, SysvRelease},
	.options = SysvOptionTable,
	.size = sizeof(Semaphore),
	.create = SysvCreate,
	.cleanup = SysvCleanup,
	.init = SysvInit,
};

/*-------------------------------------------------------------------------
 *
 * bare.c
 *	  The reference for the measured loop: lock, increment and unlock, in a program of its own.
 *
 * Usage: bare LOCK ITERATIONS        one process, nothing else in the loop
 *        bare ck_LOCK MILLISECONDS   Concurrency Kit, on CPUs 0 and 1
 *
 * Prints the nanoseconds per acquisition.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <ck_rwlock.h>
#include <ck_spinlock.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/wait.h>
#include <unistd.h>

#include "storage/s_lock.h"

#include "../src/port/clock.h"
#include "../src/shared/prng.h"

#undef printf

#define OWN_LINE pg_attribute_aligned(PG_CACHE_LINE_SIZE)
#define WORKERS 2

static struct
{
	union
	{
		slock_t slock;
		pthread_mutex_t mutex;
		ck_spinlock_fas_t fas;
		ck_spinlock_ticket_t ticket;
		ck_spinlock_mcs_t mcs;
		ck_rwlock_t rwlock;
	} lock;
	volatile uint64 counter;
	volatile bool stop OWN_LINE;
	int ready OWN_LINE;
	uint64 reads;
	struct
	{
		ck_spinlock_mcs_context_t node OWN_LINE;
	} workers[WORKERS];
} * Shared;

#define REPEAT(condition, acquire, release) \
	while (condition) \
	{ \
		acquire; \
		shared->counter++; \
		release; \
	}

static pg_noinline void
Alone(const char *name, int64 left)
{
	__typeof__(Shared) shared = Shared;

	if (strcmp(name, "slock") == 0)
		REPEAT(left-- > 0, while (unlikely(TAS(&shared->lock.slock))) SPIN_DELAY(),
			   S_UNLOCK(&shared->lock.slock))
	else if (strcmp(name, "pthread") == 0)
	{
		pthread_mutexattr_t attributes;

		pthread_mutexattr_init(&attributes);
		pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
		pthread_mutex_init(&shared->lock.mutex, &attributes);
		REPEAT(left-- > 0, pthread_mutex_lock(&shared->lock.mutex),
			   pthread_mutex_unlock(&shared->lock.mutex))
	}
	else if (strcmp(name, "sysv") == 0)
	{
		int set = semget(IPC_PRIVATE, 1, 0600);
		struct sembuf down = {.sem_op = -1};
		struct sembuf up = {.sem_op = 1};

		if (semop(set, &up, 1) != 0)
			return;
		REPEAT(left-- > 0, semop(set, &down, 1), semop(set, &up, 1))
		semctl(set, 0, IPC_RMID);
	}
}

/* The given percentage of the acquisitions only read the counter. */
static pg_noinline void
ReadAndWrite(uint32 percent, Prng prng)
{
	__typeof__(Shared) shared = Shared;
	uint64 reads = 0;

	while (!shared->stop)
	{
		if (percent == 100 || RandomBelow(&prng, 100) < percent)
		{
			ck_rwlock_read_lock(&shared->lock.rwlock);
			(void) shared->counter;
			ck_rwlock_read_unlock(&shared->lock.rwlock);
			reads++;
		}
		else
		{
			ck_rwlock_write_lock(&shared->lock.rwlock);
			shared->counter++;
			ck_rwlock_write_unlock(&shared->lock.rwlock);
		}
	}
	__atomic_add_fetch(&shared->reads, reads, __ATOMIC_SEQ_CST);
}

static pg_noinline void
Contend(const char *name, int cpu)
{
	__typeof__(Shared) shared = Shared;
	ck_spinlock_mcs_context_t *node = &shared->workers[cpu].node;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);

	__atomic_add_fetch(&shared->ready, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&shared->ready, __ATOMIC_SEQ_CST) <= WORKERS)
		sched_yield();

	if (strcmp(name, "ck_fas_eb") == 0)
		REPEAT(!shared->stop, ck_spinlock_fas_lock_eb(&shared->lock.fas),
			   ck_spinlock_fas_unlock(&shared->lock.fas))
	else if (strcmp(name, "ck_ticket") == 0)
		REPEAT(!shared->stop, ck_spinlock_ticket_lock(&shared->lock.ticket),
			   ck_spinlock_ticket_unlock(&shared->lock.ticket))
	else if (strcmp(name, "ck_mcs") == 0)
		REPEAT(!shared->stop, ck_spinlock_mcs_lock(&shared->lock.mcs, node),
			   ck_spinlock_mcs_unlock(&shared->lock.mcs, node))
	else if (strncmp(name, "ck_rwlock_", 10) == 0)
		ReadAndWrite(strtoul(name + 10, NULL, 10), (Prng) cpu << 48);
}

/* Returns how long the workers ran. */
static int64
Together(const char *name, int64 milliseconds)
{
	int64 start;
	int64 elapsed;

	for (int cpu = 0; cpu < WORKERS; cpu++)
	{
		pid_t pid = fork();

		if (pid < 0)
			exit(EXIT_FAILURE);
		if (pid == 0)
		{
			Contend(name, cpu);
			_exit(EXIT_SUCCESS);
		}
	}

	while (__atomic_load_n(&Shared->ready, __ATOMIC_SEQ_CST) < WORKERS)
		usleep(1000);
	start = NowNs();
	__atomic_add_fetch(&Shared->ready, 1, __ATOMIC_SEQ_CST);
	usleep(milliseconds * 1000);
	Shared->stop = true;
	elapsed = NowNs() - start;

	while (wait(NULL) > 0)
		continue;
	return elapsed;
}

int
main(int argc, char **argv)
{
	int64 amount = argc == 3 ? strtoll(argv[2], NULL, 10) : 0;
	int64 elapsed;

	Shared = mmap(NULL, sizeof(*Shared), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (amount <= 0 || Shared == MAP_FAILED)
		return EXIT_FAILURE;

	if (strncmp(argv[1], "ck_", 3) == 0)
		elapsed = Together(argv[1], amount);
	else
	{
		int64 start = NowNs();

		Alone(argv[1], amount);
		elapsed = NowNs() - start;
	}

	if (Shared->counter + Shared->reads == 0)
		return EXIT_FAILURE;
	printf("%f\n", (double) elapsed / (double) (Shared->counter + Shared->reads));
	return EXIT_SUCCESS;
}

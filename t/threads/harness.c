/*-------------------------------------------------------------------------
 *
 * harness.c
 *	  Runs our own locks in threads, for ThreadSanitizer.
 *
 * The locks and the measured loop are the real ones.  Those on a slock_t are
 * left out, because the sanitizer cannot see into the server's assembly.
 *
 * Usage: harness [LOCK]
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <pthread.h>

#include "worker/hammer.h"

#undef printf

#define THREADS 3
#define ITERS 3000
#define GUARDED_LINES 1

/* Enough of both for one thread to find another in the lock. */
#define HOLD_LOOPS 2000
#define THINK_LOOPS 1000

extern const LockType MyLock;

typedef struct Case
{
	const char *name;
	const LockType *type;
	int width; /* its place among that option's words */
} Case;

static const Case Cases[] = {
	{"ttas width=1", &TtasLock, 1},
	{"ttas width=4", &TtasLock, 2},
	{"cas", &CasLock},
	{"rw_cas", &RwCasLock},
	{"rw_add", &RwAddLock},
	{"futex", &FutexLock},
	{"ticket", &TicketLock},
	{"mcs", &McsLock},
	{"handoff", &HandoffLock},
	{"example", &MyLock},
};

static const Case *Current;
static pthread_barrier_t Start;

static LockOptions
OptionsFor(const Case *test)
{
	LockOptions options = {0};

	for (const Option *option = test->type->options; option && option->name; option++)
	{
		void *field = (char *) &options + option->offset;

		/* Short patience makes waiters take their rarer paths too. */
		if (option->type == OPTION_DELAYS)
			*(DelayCount *) field = (DelayCount){.number = option->initial + option->initial_ns / 1000 + 1};
		else
			*(int *) field = strcmp(option->name, "width") == 0 ? test->width : option->initial;
	}
	return options;
}

static void *
RunThread(void *hammer)
{
	pthread_barrier_wait(&Start);
	RunHammer(hammer, Current->type, Current->type->first_come_first_served ? ITERS / 10 : ITERS);
	return NULL;
}

/* Returns whether the lock kept its promise. */
static bool
RunCase(int read_share)
{
	static const Workload workload = {0};
	CacheLine lock = {0};
	CacheLine lines[GUARDED_LINES] = {0};
	CacheLine nodes[THREADS] = {0};
	uint32 heartbeats[THREADS] = {0};
	pthread_t threads[THREADS];
	Hammer hammers[THREADS];
	pg_atomic_uint32 phase;
	int64 wrong = 0;

	memset(&lock, 0, sizeof(lock)); /* the state is in its padding */
	pg_atomic_init_u32(&phase, 0);
	for (int i = 0; i < THREADS; i++)
	{
		hammers[i] = (Hammer){
			.waiter = {.phase = &phase, .nodes = nodes, .index = i, .prng = i, .options = OptionsFor(Current)},
			.workload = &workload,
			.locks = (StressLock *) &lock,
			.lines = lines,
			.nlocks = 1,
			.stride = sizeof(lock),
			.cachelines = GUARDED_LINES,
			.read_share = read_share,
			.hold_loops = HOLD_LOOPS,
			.think_loops = THINK_LOOPS,
			.heartbeat = &heartbeats[i],
		};
		pthread_create(&threads[i], NULL, RunThread, &hammers[i]);
	}

	for (int i = 0; i < THREADS; i++)
	{
		pthread_join(threads[i], NULL);
		wrong += hammers[i].modes[MODE_WRITE].acquisitions + (int64) hammers[i].torn_reads;
	}
	return wrong > 0 && wrong == (int64) *CounterOf((StressLock *) &lock, sizeof(lock));
}

int
main(int argc, char **argv)
{
	int passed = 0;
	int failed = 0;

	pthread_barrier_init(&Start, NULL, THREADS);
	for (Current = Cases; Current < Cases + lengthof(Cases); Current++)
	{
		if (argc > 1 && strcmp(argv[1], Current->name) != 0)
			continue;
		for (int share = 0; share < WHOLE_SHARE; share += WHOLE_SHARE * 3 / 4)
		{
			bool ok = RunCase(share);

			printf("%s, %s readers: %s\n", Current->name, share ? "with" : "without", ok ? "ok" : "FAILED");
			passed += ok;
			failed += !ok;
		}
	}
	printf("%d passed, %d failed\n", passed, failed);
	return passed > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/*-------------------------------------------------------------------------
 *
 * thread_harness.c
 *	  Runs our own locks in threads, for ThreadSanitizer.
 *
 * The list of locks, the locks and the measured loop are the real ones.  Only
 * those that need a server are left out.
 *
 * Usage: harness [LOCK]
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <pthread.h>

#include "worker/measured_loop.h"

#undef printf

#define THREADS 3
#define ITERS 3000
#define GUARDED_LINES 1

/* Enough of both for one thread to find another in the lock. */
#define HOLD_LOOPS 2000
#define THINK_LOOPS 1000

static const Preset *Current;
static pthread_barrier_t Start;

/* Return the lock's default options, but with this keyword for the option that is varied. */
static LockOptions
OptionsWith(const char *varied, int choice)
{
	LockOptions options = {0};

	for (const Option *option = Current->lock->options; option && option->name; option++)
	{
		void *field = (char *) &options + option->offset;

		/* Short timeouts make waiters take their rarer paths too. */
		if (option->type == OPTION_DELAYS)
			*(DelayCount *) field =
				(DelayCount){.number = option->initial + option->initial_ns / 1000 + 1};
		else
			*(int *) field = strcmp(option->name, varied) == 0 ? choice : option->initial;
	}
	return options;
}

static void *
RunThread(void *loop)
{
	pthread_barrier_wait(&Start);
	RunLoop(loop, Current, Current->lock->first_come_first_served ? ITERS / 10 : ITERS);
	return NULL;
}

/* Returns whether the lock kept its promise. */
static bool
RunCase(LockOptions options, int read_share)
{
	static const Workload workload = {0};
	CacheLine lock = {0};
	CacheLine lines[GUARDED_LINES] = {0};
	CacheLine nodes[THREADS] = {0};
	uint32 heartbeats[THREADS] = {0};
	pthread_t threads[THREADS];
	LoopState loops[THREADS];
	pg_atomic_uint32 phase;
	int64 wrong = 0;

	memset(&lock, 0, sizeof(lock)); /* the state is in its padding */
	if (Current->lock->init)
		Current->lock->init(&lock, &(LockSet){&options, 1}, 0);
	pg_atomic_init_u32(&phase, 0);
	for (int i = 0; i < THREADS; i++)
	{
		loops[i] = (LoopState){
			.waiter = {.phase = &phase,
					   .nodes = nodes,
					   .index = i,
					   .prng = i,
					   .options = options,
					   .heartbeat = &heartbeats[i]},
			.workload = &workload,
			.locks = (StressLock *) &lock,
			.lines = lines,
			.nlocks = 1,
			.stride = sizeof(lock),
			.cachelines = GUARDED_LINES,
			.read_share = read_share,
			.hold_loops = HOLD_LOOPS,
			.think_loops = THINK_LOOPS,
		};
		pthread_create(&threads[i], NULL, RunThread, &loops[i]);
	}

	for (int i = 0; i < THREADS; i++)
	{
		pthread_join(threads[i], NULL);
		wrong += loops[i].modes[MODE_WRITE].acquisitions + (int64) loops[i].torn_reads;
	}
	return wrong > 0 && wrong == (int64) *CounterOf((StressLock *) &lock, sizeof(lock));
}

/* Count the keywords of an option.  Returns 1 if the lock does not have it. */
static int
CountChoices(const char *varied)
{
	int choices = 1;

	for (const Option *option = Current->lock->options; option && option->name; option++)
		while (strcmp(option->name, varied) == 0 && option->words[choices])
			choices++;
	return choices;
}

/* Each lock is run under the name that presets no option. */
static bool
CanRun(const LockOptions *options)
{
	const LockType *lock = Current->lock;

	return *Current->options == '\0' && !lock->is_control && !lock->create && !lock->may_panic &&
		   !(lock->unavailable && lock->unavailable(options));
}

int
main(int argc, char **argv)
{
	int passed = 0;
	int failed = 0;

	pthread_barrier_init(&Start, NULL, THREADS);
	for (Current = Presets; Current->name; Current++)
	{
		const char *varied = Current->lock->first_come_first_served ? "park" : "width";

		if (argc > 1 && strcmp(argv[1], Current->name) != 0)
			continue;
		for (int choice = 0; choice < CountChoices(varied); choice++)
		{
			LockOptions options = OptionsWith(varied, choice);

			for (int share = 0; CanRun(&options) && share < WHOLE_SHARE;
				 share += WHOLE_SHARE * 3 / 4)
			{
				bool ok = RunCase(options, share);

				printf("%s, %s readers: %s\n", Current->name, share ? "with" : "without",
					   ok ? "ok" : "FAILED");
				passed += ok;
				failed += !ok;
			}
		}
	}
	printf("%d passed, %d failed\n", passed, failed);
	return passed > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/*-------------------------------------------------------------------------
 *
 * alone.c
 *	  Tells whether one worker had the lock to itself for most of a run.
 *
 * A worker that takes a lock again and again, while the others sleep or wait in vain, keeps
 * the lock's cache line and runs at the speed of a single worker.  With little think time that
 * is the highest throughput there is, so a strategy can win by shutting the others out.
 * Fairness need not show it, since the workers may take turns of a millisecond each, and end
 * with equal shares.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "stats/alone.h"

/*
 * Fairness is Jain's index, so its product with the number of workers says how many of them shared
 * the work.  This value means that of two workers, one made about nine tenths of the acquisitions.
 */
#define MOST_SHARING_WORKERS 1.25

/* If a smaller share of the acquisitions had to wait, a worker made over 100 in a row. */
#define MOST_WAITING_SHARE 0.01

/* With fewer CPUs busy on average, at most one worker was running for over half of the time. */
#define MOST_BUSY_CPUS 1.5

/* A lock that backs off gives turns of some microseconds on purpose.  This is far longer. */
#define LONG_TURN_MS 0.1

/* Did one worker make nearly all the acquisitions? */
static bool
OneDidAll(const Trial *run)
{
	return run->fairness > 0 && run->fairness * run->workers <= MOST_SHARING_WORKERS;
}

/* Did the others sleep while one worked, with the lock seldom changing hands? */
static bool
OthersSlept(const Trial *run)
{
	/* Some locks do not tell how often they had to wait, but the kernel counts their sleeps. */
	double waits = isnan(run->contended) ? run->voluntary : run->contended;

	return run->cpu_ms > 0 && run->cpu_ms < MOST_BUSY_CPUS * run->elapsed_ms &&
		   waits < MOST_WAITING_SHARE * run->acquisitions;
}

/*
 * Did the lock seldom change hands, although everybody wanted it?  Then the others were waiting,
 * even if they were using a CPU.  Under other workloads, few waits may mean that they seldom met.
 */
static bool
OthersWaited(const Trial *run)
{
	return run->always_contends && run->contended < MOST_WAITING_SHARE * run->acquisitions &&
		   run->elapsed_ms > LONG_TURN_MS * run->contended;
}

/* Did one worker run alone in most of these runs?  Only the microbenchmark's can tell. */
bool
MostlyRanAlone(const List *runs)
{
	int alone = 0;

	foreach_ptr (Trial, run, runs)
		if (run->kind == TRIAL_MICROBENCHMARK && run->workers > 1)
			alone += OneDidAll(run) || OthersSlept(run) || OthersWaited(run);
	return 2 * alone > list_length(runs);
}

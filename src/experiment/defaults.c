/*-------------------------------------------------------------------------
 *
 * defaults.c
 *	  The workloads, worker counts and strategies of an experiment that names none.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/cost.h"

#include "experiment/defaults.h"
#include "leader/pool.h"
#include "options/grid.h"
#include "options/strategy.h"
#include "shared/delay.h"
#include "shared/texts.h"

/*
 * "light" resembles the server's own use of spinlocks, and needs many CPUs to cause
 * contention.  "heavy" causes contention with two workers or more.  With half its
 * times it would not do so on CPUs that are far apart, because a waiter would never
 * find the lock free.
 */
const StandardWorkload StandardWorkloads[] = {
	{"bare", "latency=on"},
	{"light", "hold=50ns think=500ns cachelines=2 latency=on"},
	{"heavy", "hold=200ns think=200ns cachelines=2 latency=on"},
	{NULL},
};

static int
NextCount(int count, int cpus, bool few)
{
	if (count >= cpus)
		return 2 * count;
	return few ? cpus : Min(2 * count, cpus);
}

/*
 * List the default worker counts: the powers of two below the number of CPUs, and then
 * that number, twice it and four times it.  With "few", they are only 1, the number of
 * CPUs and twice that.  We leave some slots for a parallel query, which would
 * otherwise get no workers, or delay a run.
 */
List *
DefaultWorkerCounts(int cpus, int slots, bool few)
{
	int wanted = Min((few ? 2 : 4) * cpus, MAX_WORKERS);
	int spare = Min(max_parallel_workers_per_gather, slots / 3);
	int most = Min(wanted, slots - spare);
	List *counts = list_make1_int(1);

	if (slots == 0)
		ReportTooFewSlots(1, slots);

	for (int count = NextCount(1, cpus, few); count <= most; count = NextCount(count, cpus, few))
		counts = lappend_int(counts, count);

	/* Get as near as we can to the CPU count, and to one count beyond it. */
	if (llast_int(counts) < most && llast_int(counts) <= cpus)
		counts = lappend_int(counts, most);

	if (most < wanted)
		ereport(NOTICE,
				errmsg("worker counts stop at %d instead of %d, for lack of free worker slots",
					   llast_int(counts), wanted),
				errhint("Raise max_worker_processes to at least %d and restart the server.",
						max_worker_processes + wanted + max_parallel_workers_per_gather - slots));
	return counts;
}

static List *
AppendIfAvailable(List *strategies, const char *name)
{
	return PresetUnavailable(FindPreset(name)) ? strategies : lappend(strategies, pstrdup(name));
}

/* Return the default baseline, which is the server's own spinlock. */
char *
ServerStrategy(void)
{
	return pstrdup(PresetUnavailable(FindPreset("postgres")) ? "s_lock" : "postgres");
}

/* List the server's spinlock, and one candidate of each kind that is available here. */
List *
DefaultStrategies(void)
{
	static const char *const others[] = {"tas", "backoff", "futex", "ticket", "handoff"};
	List *strategies = list_make1(ServerStrategy());

	for (size_t i = 0; i < lengthof(others); i++)
		strategies = AppendIfAvailable(strategies, others[i]);
	return strategies;
}

/* List the candidates that a search for the best setting tries by default. */
List *
DefaultCandidates(void)
{
	const char *width = HAVE_SERVER_TAS ? "" : "width=4";
	List *candidates = NIL;

	for (Delay delay = DELAY_NONE; delay < DELAY_KINDS; delay++)
		if (!DelayUnavailable(delay))
			candidates = list_concat(
				candidates,
				ExpandGrid(psprintf("ttas delay=%s count=1|4|16|64 %s", DelayNames[delay], width)));
	if (HAVE_SERVER_TAS)
		candidates = list_concat(candidates, ExpandGrid("postgres spins=10|100|1000|10000"));
	candidates = list_concat(
		candidates, ExpandGrid(psprintf("backoff count=1|16|128 backoff=128|1024 %s", width)));
	return AppendIfAvailable(candidates, "handoff");
}

static List *
SpinlockStrategies(bool search)
{
	static const char *const grids[] = {
		"ttas count=4|16|64", "backoff count=1|16 backoff=128|1024", "backoff backoff=4096",
		"backoff park=yield", "ttas spins=10|100 park=yield",		 "postgres spins=10|100|10000",
	};
	List *strategies = list_make4("postgres", "tas", "backoff", "yield");

	for (size_t i = 0; search && i < lengthof(grids); i++)
		strategies = list_concat(strategies, ExpandGrid(grids[i]));
	for (Delay delay = DELAY_ISB; search && delay < DELAY_KINDS; delay++)
		if (!DelayUnavailable(delay))
			strategies = lappend(strategies, pstrdup(DelayNames[delay]));
	return strategies;
}

static List *
LWLockStrategies(bool search)
{
	static const char *const grids[] = {"lwlock spins=30|1000", "lwlock_adaptive spins=16|200",
										"lwlock_adaptive count=50ns|1us"};
	List *strategies = list_make2("lwlock spins=100", "lwlock_adaptive");

	for (size_t i = 0; search && i < lengthof(grids); i++)
		strategies = list_concat(strategies, ExpandGrid(grids[i]));
	return strategies;
}

/*
 * List the default strategies to compare in a real server, or to search among, given
 * the kinds of lock that its load waits for.  There are fewer than for the
 * microbenchmark, because a slice takes far longer than one of its runs.
 */
List *
DefaultServerStrategies(const List *kinds, bool search)
{
	/* The list begins with the baseline, which is the server's own lock. */
	List *strategies =
		HasText(kinds, "spinlock") ? SpinlockStrategies(search) : list_make1("lwlock");

	if (HasText(kinds, "lwlock"))
		strategies = list_concat(strategies, LWLockStrategies(search));
	return strategies;
}

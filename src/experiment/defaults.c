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
 * The second is like the server's own use of spinlocks, and needs many CPUs to
 * contend.  The third contends from two workers up.  With half its times it
 * would not where the CPUs are far apart, because a waiter could never get in.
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
 * The powers of two below the CPU count, then it, twice it and four times it.
 * A few of them are one, the CPU count and twice that.  Room is left for a
 * parallel query, which would otherwise find no workers, or hold up a run.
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

/* The baseline, which is the server's own lock. */
char *
ServerStrategy(void)
{
	return pstrdup(PresetUnavailable(FindPreset("postgres")) ? "s_lock" : "postgres");
}

/* The server's lock, and one candidate of each sort that this system has. */
List *
DefaultStrategies(void)
{
	static const char *const others[] = {"tas", "backoff", "futex", "ticket", "handoff"};
	List *strategies = list_make1(ServerStrategy());

	for (size_t i = 0; i < lengthof(others); i++)
		strategies = AppendIfAvailable(strategies, others[i]);
	return strategies;
}

/* What a search for the best setting tries. */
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
SpinlockWays(bool search)
{
	static const char *const grids[] = {
		"ttas count=4|16|64", "backoff count=1|16 backoff=128|1024", "backoff backoff=4096",
		"backoff park=yield", "ttas spins=10|100 park=yield",		 "postgres spins=10|100|10000",
	};
	List *ways = list_make4("postgres", "tas", "backoff", "yield");

	for (size_t i = 0; search && i < lengthof(grids); i++)
		ways = list_concat(ways, ExpandGrid(grids[i]));
	for (Delay delay = DELAY_ISB; search && delay < DELAY_KINDS; delay++)
		if (!DelayUnavailable(delay))
			ways = lappend(ways, pstrdup(DelayNames[delay]));
	return ways;
}

static List *
LWLockWays(bool search)
{
	static const char *const grids[] = {"lwlock spins=30|1000", "lwlock_adaptive spins=16|200",
										"lwlock_adaptive count=50ns|1us"};
	List *ways = list_make2("lwlock spins=100", "lwlock_adaptive");

	for (size_t i = 0; search && i < lengthof(grids); i++)
		ways = list_concat(ways, ExpandGrid(grids[i]));
	return ways;
}

/*
 * List the ways of waiting to compare in a server, or for a search to try there, given the kinds of
 * lock that it waits for.  A slice takes far longer than a run of the microbenchmark, so these are
 * fewer.
 */
List *
DefaultWays(const List *kinds, bool search)
{
	return list_concat(HasText(kinds, "spinlock") ? SpinlockWays(search) : list_make1("lwlock"),
					   HasText(kinds, "lwlock") ? LWLockWays(search) : NIL);
}

/*-------------------------------------------------------------------------
 *
 * plan.c
 *	  The order of the runs in a set of trials.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "crew.h"
#include "plan.h"
#include "strategy.h"

/* The powers of two below the CPU count, then it, twice it and four times it. */
List *
DefaultWorkerCounts(int cpus)
{
	int most = Min(4 * cpus, MAX_WORKERS);
	int slots = EstimateFreeSlots();
	List *counts = NIL;

	if (slots == 0)
		ReportTooFewSlots(1, slots);
	if (slots < most)
	{
		ereport(NOTICE,
				errmsg("worker counts stop at %d instead of %d, for lack of free worker slots",
					   slots, most),
				errhint("Raise max_worker_processes to at least %d and restart the server.",
						max_worker_processes + most - slots));
		most = slots;
	}

	for (int count = 1; count < most; count = count < cpus ? Min(2 * count, cpus) : 2 * count)
		counts = lappend_int(counts, count);
	return lappend_int(counts, most);
}

/* The server's lock, and one rival of each sort that this system has. */
List *
DefaultStrategies(void)
{
	static const char *const names[] = {"postgres", "tas", "backoff", "futex", "ticket"};
	List *strategies = NIL;

	for (size_t i = 0; i < lengthof(names); i++)
		if (!PresetUnavailable(FindPreset(names[i])))
			strategies = lappend(strategies, pstrdup(names[i]));
	return strategies;
}

/* Counts that the user chose must be distinct, and all be possible. */
void
CheckWorkerCounts(const List *counts)
{
	int slots = EstimateFreeSlots();
	List *seen = NIL;
	int most = 0;
	ListCell *cell;

	foreach (cell, counts)
	{
		if (list_member_int(seen, lfirst_int(cell)))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("worker count %d is given twice", lfirst_int(cell)),
					errhint("For more runs, raise rounds."));
		seen = lappend_int(seen, lfirst_int(cell));
		most = Max(most, lfirst_int(cell));
	}

	if (most > slots)
		ReportTooFewSlots(most, slots);
}

/* The numbers from 0 to count - 1, in random order. */
static int *
Permutation(Prng *prng, int count)
{
	int *order = palloc0(count * sizeof(int));

	for (int i = 0; i < count; i++)
	{
		uint32 other = RandomBelow(prng, i + 1);

		order[i] = order[other];
		order[other] = i;
	}
	return order;
}

/*
 * Fill in the steps of one round.  The runs at one worker count, which will
 * be compared, stay together, so that drift has little time to come between.
 */
void
ShuffleRound(Prng *prng, const List *counts, int candidates, Step *steps)
{
	int *count_order = Permutation(prng, list_length(counts));

	for (int i = 0; i < list_length(counts); i++)
	{
		int *order = Permutation(prng, candidates);

		for (int j = 0; j < candidates; j++)
			*steps++ = (Step){list_nth_int(counts, count_order[i]), order[j]};
		pfree(order);
	}
	pfree(count_order);
}

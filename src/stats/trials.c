/*-------------------------------------------------------------------------
 *
 * trials.c
 *	  Finds each trial's baseline, and its partner in a pair.
 *
 * The baseline is found anew in each batch, on the same machine if it ran there.  Runs
 * pair by their place in the experiment, and never by the order of the rows.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "shared/median.h"
#include "stats/trials.h"

#define KEYS_OF_PLACE \
	(KEY_BATCH | KEY_WORKLOAD | KEY_WORKERS | KEY_ROUND | KEY_CANDIDATE | KEY_MACHINE)

/*
 * Return the machine that a trial is reported under.  Builds that are compared differ in their
 * machine's text, so all count as the baseline's.
 */
const char *
HostOf(const Trial *trial)
{
	return trial->baseline ? trial->baseline->machine : trial->machine;
}

/* Compare two figures, with the unknown last. */
static int
CompareFigures(double a, double b)
{
	return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : CompareDoubles(&a, &b);
}

static int
CompareTexts(const char *a, const char *b)
{
	return a == b ? 0 : strcmp(a, b);
}

/* Compare two trials by some of the KEY_ flags. */
int
CompareTrials(const void *one, const void *other, int by)
{
	const Trial *a = one;
	const Trial *b = other;
	bool both = a->baseline && b->baseline;

	ORDER_BY(KEY_HOST, CompareTexts(HostOf(a), HostOf(b)));
	ORDER_BY(KEY_BATCH, memcmp(&a->batch, &b->batch, UUID_LEN));
	ORDER_BY(KEY_WORKLOAD, CompareTexts(a->workload, b->workload));
	ORDER_BY(KEY_BASELINE, !a->baseline - !b->baseline);
	ORDER_BY(KEY_BASELINE, both ? CompareTexts(a->baseline->label, b->baseline->label) : 0);
	ORDER_BY(KEY_BASELINE, both ? CompareTexts(a->baseline->strategy, b->baseline->strategy) : 0);
	ORDER_BY(KEY_WORKERS, CompareFigures(a->workers, b->workers));
	ORDER_BY(KEY_ROUND, CompareFigures(a->round, b->round));
	ORDER_BY(KEY_CANDIDATE, CompareFigures(a->candidate, b->candidate));
	ORDER_BY(KEY_LABEL, CompareTexts(a->label, b->label));
	ORDER_BY(KEY_STRATEGY, CompareTexts(a->strategy, b->strategy));
	ORDER_BY(KEY_MACHINE, CompareTexts(a->machine, b->machine));
	ORDER_BY(KEY_RESULT, CompareFigures(a->started_at, b->started_at));
	ORDER_BY(KEY_RESULT, CompareFigures(a->ns_per_op, b->ns_per_op));
	return 0;
}

/* Sort trials by some keys, and raise an error if two have the same. */
static List *
SortDistinct(const List *trials, int by)
{
	List *groups = GroupTrials(trials, by);
	List *sorted = JoinGroups(groups, 0, list_length(groups));

	foreach_ptr (List, group, groups)
	{
		const Trial *trial = linitial(group);

		if (list_length(group) > 1 && !isnan(by & KEY_ROUND ? trial->round : trial->started_at))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					by & KEY_ROUND ?
					errmsg("candidate %.0f appears twice in round %.0f of one batch", trial->candidate, trial->round) :
					errmsg("a run of \"%s\" appears twice", trial->strategy),
					errhint("Repeated rows would pass for more evidence. Was a file loaded twice?"));
		list_free(group);
	}
	return sorted;
}

/* Return a run of the first candidate with this label, or of candidate 1; NULL if there is none. */
static const Trial *
FindBaseline(const List *trials, const char *label)
{
	const Trial *first = NULL;

	foreach_ptr (Trial, trial, trials)
		if (!isnan(trial->round + trial->candidate) &&
			(label ? strcmp(trial->label, label) == 0 : trial->candidate == 1) &&
			(first == NULL ||
			 CompareTrials(trial, first, KEY_CANDIDATE | KEY_LABEL | KEY_STRATEGY) < 0))
			first = trial;
	return first;
}

/* Give each trial of one batch its baseline. */
static void
AssignBaselines(const List *batch, const char *label)
{
	List *machines = GroupTrials(batch, KEY_MACHINE);
	const Trial *first = NULL;

	foreach_ptr (List, trials, machines)
	{
		const Trial *own = FindBaseline(trials, label);

		if (own && (first == NULL || own->candidate < first->candidate))
			first = own;
	}
	foreach_ptr (List, trials, machines)
	{
		const Trial *own = FindBaseline(trials, label);

		if (own == NULL || first == NULL || own->candidate != first->candidate)
			own = first;
		foreach_ptr (Trial, trial, trials)
			trial->baseline = isnan(trial->candidate) ? NULL : own;
	}
}

static int
CompareWithPlace(const void *trial, const void *place)
{
	return CompareTrials(trial, lfirst((const ListCell *) place), KEYS_OF_PLACE);
}

/* Set the baseline and the partner of each trial, and return them all in a fixed order. */
List *
PairTrials(const List *trials, const char *baseline_label)
{
	List *placed = NIL;
	List *others = NIL;

	foreach_ptr (List, batch, GroupTrials(trials, KEY_BATCH | KEY_WORKLOAD))
		AssignBaselines(batch, baseline_label);
	foreach_ptr (Trial, trial, trials)
	{
		List **list = isnan(trial->round + trial->candidate) ? &others : &placed;

		*list = lappend(*list, trial);
	}
	placed = SortDistinct(placed, KEYS_OF_PLACE);
	others =
		SortDistinct(others, KEY_WORKLOAD | KEY_WORKERS | KEY_STRATEGY | KEY_MACHINE | KEY_RESULT);

	foreach_ptr (Trial, trial, placed)
	{
		Trial wanted = *trial;
		const ListCell *found;

		CHECK_FOR_INTERRUPTS();
		wanted.candidate = trial->baseline ? trial->baseline->candidate : trial->candidate;
		wanted.machine = HostOf(trial);
		found = bsearch(&wanted, list_head(placed), list_length(placed), sizeof(ListCell),
						CompareWithPlace);
		trial->partner = found && wanted.candidate != trial->candidate ? lfirst(found) : NULL;
	}
	return list_concat(placed, others);
}

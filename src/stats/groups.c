/*-------------------------------------------------------------------------
 *
 * groups.c
 *	  Sorting a list into groups of items that are alike.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "stats/groups.h"

typedef struct Sorting
{
	const List *items;
	ItemOrder compare;
	int by;
} Sorting;

static int
ComparePlaces(const void *a, const void *b, void *arg)
{
	const Sorting *sorting = arg;
	int one = *(const int *) a;
	int other = *(const int *) b;
	int order = sorting->compare(list_nth(sorting->items, one), list_nth(sorting->items, other),
								 sorting->by);

	CHECK_FOR_INTERRUPTS();
	return order != 0 ? order : one - other;
}

/* Return a sorted list of lists, in each of which the items compare equal and keep their order. */
List *
GroupItems(const List *items, ItemOrder compare, int by)
{
	int *places = palloc(list_length(items) * sizeof(int));
	List *groups = NIL;

	for (int i = 0; i < list_length(items); i++)
		places[i] = i;
	qsort_arg(places, list_length(items), sizeof(int), ComparePlaces,
			  &(Sorting){items, compare, by});

	for (int i = 0; i < list_length(items); i++)
	{
		void *item = list_nth(items, places[i]);

		if (groups && compare(linitial(llast(groups)), item, by) == 0)
			llast(groups) = lappend(llast(groups), item);
		else
			groups = lappend(groups, list_make1(item));
	}
	pfree(places);
	return groups;
}

/* Return the items of at most so many groups, from the first on. */
List *
JoinGroups(const List *groups, int first, int most)
{
	List *items = NIL;

	for (int i = first; i < list_length(groups) && i - first < most; i++)
		items = list_concat(items, list_nth(groups, i));
	return items;
}

/*-------------------------------------------------------------------------
 *
 * cells.c
 *	  Finding, ordering and grouping the cells of a report.
 *
 * A "case" is a study at one worker count.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "report/cells.h"

static int
ComparePlaces(const void *a, const void *b)
{
	const StudyCell *one = lfirst((const ListCell *) a);
	const StudyCell *other = lfirst((const ListCell *) b);

	CHECK_FOR_INTERRUPTS();
	if (one->study != other->study)
		return one->study->number - other->study->number;
	if (one->workers != other->workers)
		return one->workers < other->workers ? -1 : 1;
	return one->site->number - other->site->number;
}

/* By study, worker count and site, and otherwise as they came. */
int
CompareByCase(const ListCell *a, const ListCell *b)
{
	int order = ComparePlaces(a, b);

	return order != 0 ? order : ((StudyCell *) lfirst(a))->number - ((StudyCell *) lfirst(b))->number;
}

/* NULL if the contender did not run there. */
const StudyCell *
FindCell(const Contender *contender, const Site *site, const Study *study, int workers)
{
	StudyCell place = {.site = unconstify(Site *, site), .study = unconstify(Study *, study), .workers = workers};
	const ListCell *found = bsearch(&(ListCell){.ptr_value = &place}, list_head(contender->cells),
									list_length(contender->cells), sizeof(ListCell), ComparePlaces);

	return found ? lfirst(found) : NULL;
}

bool
SameSite(const StudyCell *a, const StudyCell *b)
{
	return a->site == b->site;
}

bool
SameStudy(const StudyCell *a, const StudyCell *b)
{
	return a->study == b->study;
}

bool
SameCase(const StudyCell *a, const StudyCell *b)
{
	return a->study == b->study && a->workers == b->workers;
}

/* A list of lists, each of neighbours that pass the test. */
List *
GroupCells(const List *cells, CellTest same)
{
	List *groups = NIL;
	ListCell *each;

	foreach (each, cells)
	{
		CHECK_FOR_INTERRUPTS();
		if (groups && same(linitial(llast(groups)), lfirst(each)))
			llast(groups) = lappend(llast(groups), lfirst(each));
		else
			groups = lappend(groups, list_make1(lfirst(each)));
	}
	return groups;
}

/* The cells of at most so many groups, from the first on. */
List *
JoinGroups(const List *groups, int first, int most)
{
	List *cells = NIL;

	for (int i = first; i < Min(first + most, list_length(groups)); i++)
		cells = list_concat(cells, list_nth(groups, i));
	return cells;
}

/* Are its readers and its writers known apart? */
bool
HasSides(const StudyCell *cell)
{
	return !isnan(cell->sides[MODE_READ].ops_per_s) && !isnan(cell->sides[MODE_WRITE].ops_per_s);
}

/* Those that have a verdict. */
List *
JudgedCells(const List *cells)
{
	List *judged = NIL;
	ListCell *each;

	foreach (each, cells)
		if (((StudyCell *) lfirst(each))->verdict != VERDICT_NONE)
			judged = lappend(judged, lfirst(each));
	return judged;
}

/* The worker counts of some cells, in order. */
List *
ListCounts(const List *cells)
{
	List *all = NIL;
	List *counts = NIL;
	ListCell *each;

	foreach (each, cells)
		all = lappend_int(all, ((StudyCell *) lfirst(each))->workers);
	list_sort(all, list_int_cmp);
	foreach (each, all)
		if (counts == NIL || llast_int(counts) != lfirst_int(each))
			counts = lappend_int(counts, lfirst_int(each));
	return counts;
}

/* The contenders of some cells, as they first appear. */
List *
ListContenders(const List *cells)
{
	List *contenders = NIL;
	ListCell *each;

	foreach (each, cells)
	{
		CHECK_FOR_INTERRUPTS();
		contenders = list_append_unique_ptr(contenders, ((StudyCell *) lfirst(each))->contender);
	}
	return contenders;
}

/*-------------------------------------------------------------------------
 *
 * cells.c
 *	  Ordering, grouping and finding the cells of a report.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/findings.h"

#define COMPARE_BY(flag, field) \
	if ((by & (flag)) && a->field != b->field) \
	return a->field < b->field ? -1 : 1

/* "by" is some of the BY_ flags. */
int
CompareCells(const StudyCell *a, const StudyCell *b, int by)
{
	CHECK_FOR_INTERRUPTS();
	COMPARE_BY(BY_CANDIDATE, candidate->rank);
	COMPARE_BY(BY_MACHINE, machine->number);
	COMPARE_BY(BY_STUDY, study->number);
	COMPARE_BY(BY_LOAD, per_cpu);
	COMPARE_BY(a->per_cpu > 0 ? BY_WORKERS : BY_WORKERS | BY_LOAD, workers);
	return 0;
}

static int
CompareStably(const void *a, const void *b, void *by)
{
	const StudyCell *one = lfirst((const ListCell *) a);
	const StudyCell *other = lfirst((const ListCell *) b);
	int order = CompareCells(one, other, *(int *) by);

	return order != 0 ? order : one->number - other->number;
}

/* A sorted list of lists, each of cells that are alike. */
List *
GroupCells(const List *cells, int by)
{
	List *sorted = list_copy(cells);
	List *groups = NIL;

	if (sorted != NIL)
		qsort_arg(list_head(sorted), list_length(sorted), sizeof(ListCell), CompareStably, &by);
	foreach_ptr (StudyCell, cell, sorted)
	{
		if (groups && CompareCells(linitial(llast(groups)), cell, by) == 0)
			llast(groups) = lappend(llast(groups), cell);
		else
			groups = lappend(groups, list_make1(cell));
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

/* The first of some cells that is like this one; NULL if none is. */
StudyCell *
FindCell(const List *cells, const StudyCell *like, int by)
{
	foreach_ptr (StudyCell, cell, cells)
		if (CompareCells(cell, like, by) == 0)
			return cell;
	return NULL;
}

/* Those that have a verdict. */
List *
JudgedCells(const List *cells)
{
	List *judged = NIL;

	foreach_ptr (StudyCell, cell, cells)
		if (cell->verdict != VERDICT_NONE)
			judged = lappend(judged, cell);
	return judged;
}

List *
RealLoadCells(const List *cells)
{
	List *real = NIL;

	foreach_ptr (StudyCell, cell, cells)
		if (cell->study->real_load)
			real = lappend(real, cell);
	return real;
}

/* The hammer does not predict a server, so where a server has given a verdict, it alone decides. */
List *
DecisiveCells(List *cells)
{
	List *real = RealLoadCells(cells);

	return JudgedCells(real) ? real : cells;
}

/* Are its readers and its writers known apart? */
bool
HasModes(const StudyCell *cell)
{
	return !isnan(cell->modes[MODE_READ].ops_per_s + cell->modes[MODE_WRITE].ops_per_s);
}

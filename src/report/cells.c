/*-------------------------------------------------------------------------
 *
 * cells.c
 *	  Ordering, picking and counting the cells of a report.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/findings.h"

/* Compare two cells by some of the BY_ flags. */
int
CompareCells(const void *one, const void *other, int by)
{
	const Cell *a = one;
	const Cell *b = other;

	CHECK_FOR_INTERRUPTS();
	ORDER_BY(BY_CANDIDATE, a->candidate->rank - b->candidate->rank);
	ORDER_BY(BY_MACHINE, a->machine->number - b->machine->number);
	ORDER_BY(BY_BATCH, a->batch->number - b->batch->number);
	ORDER_BY(BY_LOAD, a->per_cpu - b->per_cpu);
	ORDER_BY(a->per_cpu > 0 ? BY_WORKERS : BY_WORKERS | BY_LOAD, CompareTrials(a, b, KEY_WORKERS));
	return 0;
}

/* Return the BY_ flags in which some cells differ. */
int
Differences(const List *cells)
{
	int differences = 0;

	foreach_ptr (Cell, cell, cells)
		for (int by = BY_CANDIDATE; by <= BY_LOAD; by <<= 1)
			differences |= CompareCells(cell, linitial(cells), by) != 0 ? by : 0;
	return differences;
}

/* Return the first of some cells that is like this one; NULL if none is. */
Cell *
FindCell(const List *cells, const Cell *like, int by)
{
	foreach_ptr (Cell, cell, cells)
		if (CompareCells(cell, like, by) == 0)
			return cell;
	return NULL;
}

/* Return the cell with the highest estimate, or with the lowest. */
Cell *
FindExtreme(const List *cells, bool highest)
{
	Cell *extreme = linitial(cells);

	foreach_ptr (Cell, cell, cells)
		if (highest ? cell->test.speedup > extreme->test.speedup :
					  cell->test.speedup < extreme->test.speedup)
			extreme = cell;
	return extreme;
}

/* List those that have a verdict. */
List *
JudgedCells(const List *cells)
{
	List *judged = NIL;

	foreach_ptr (Cell, cell, cells)
		if (cell->test.verdict != VERDICT_NONE)
			judged = lappend(judged, cell);
	return judged;
}

/* List those under pgbench, less any checks. */
List *
RealLoadCells(const List *cells)
{
	List *real = NIL;

	foreach_ptr (Cell, cell, cells)
		if (cell->batch->real_load && !cell->own.first.is_check)
			real = lappend(real, cell);
	return real;
}

/* List the cells under pgbench if any has a verdict, or else all.  The microbenchmark does not
 * predict a server. */
List *
DecisiveCells(List *cells)
{
	List *real = RealLoadCells(cells);

	return JudgedCells(real) ? real : cells;
}

/* Return the verdict, unless it says more of the CPU than of the lock. */
Verdict
Finding(const Cell *cell)
{
	return cell->own.pipeline ? VERDICT_NONE : cell->test.verdict;
}

static Cell *
Slower(Cell *so_far, Cell *cell)
{
	return so_far == NULL || cell->test.speedup < so_far->test.speedup ? cell : so_far;
}

Standings
CountVerdicts(const List *cells)
{
	Standings standings = {0};

	foreach_ptr (Cell, cell, cells)
	{
		Verdict verdict = Finding(cell);

		standings.counts[verdict]++;
		standings.judged += cell->test.verdict != VERDICT_NONE;
		standings.unjudged += cell->no_verdict != NULL;
		if (verdict == VERDICT_FASTER &&
			(standings.best == NULL || cell->test.speedup > standings.best->test.speedup))
			standings.best = cell;
		if (verdict == VERDICT_SLOWER)
			standings.worst = Slower(standings.worst, cell);
		if (verdict == VERDICT_OPEN)
			standings.riskiest = Slower(standings.riskiest, cell);
		if (cell->own.pipeline)
			standings.pipeline = Slower(standings.pipeline, cell);
	}
	return standings;
}

/*-------------------------------------------------------------------------
 *
 * verdicts.c
 *	  Links cells to their baselines, and weighs and counts their verdicts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/findings.h"
#include "shared/texts.h"

/* The verdict, unless it says more of the CPU than of the lock. */
Verdict
Finding(const StudyCell *cell)
{
	return cell->pipeline ? VERDICT_NONE : cell->verdict;
}

static StudyCell *
Slower(StudyCell *so_far, StudyCell *cell)
{
	return so_far == NULL || cell->speedup < so_far->speedup ? cell : so_far;
}

Standings
CountVerdicts(const List *cells)
{
	Standings standings = {0};

	foreach_ptr (StudyCell, cell, cells)
	{
		Verdict verdict = Finding(cell);

		standings.counts[verdict]++;
		standings.judged += cell->verdict != VERDICT_NONE;
		standings.unjudged += cell->no_verdict != NULL;
		if (verdict == VERDICT_FASTER &&
			(standings.best == NULL || cell->speedup > standings.best->speedup))
			standings.best = cell;
		if (verdict == VERDICT_SLOWER)
			standings.worst = Slower(standings.worst, cell);
		if (verdict == VERDICT_OPEN)
			standings.riskiest = Slower(standings.riskiest, cell);
		if (cell->pipeline)
			standings.pipeline = Slower(standings.pipeline, cell);
	}
	return standings;
}

/* The baseline comes first among the cells that it serves. */
static void
LinkBaselines(Findings *findings, Study *study)
{
	StudyCell *base = NULL;

	foreach_ptr (StudyCell, cell, study->cells)
	{
		if (cell->base == cell)
		{
			base = cell;
			study->baseline = cell->candidate;
			findings->cases++;
		}
		else if (base && CompareCells(base, cell, BY_MACHINE | BY_WORKERS) == 0)
			cell->base = base;
	}
}

/* Set each worker count against the CPUs of its machine. */
static void
WeighCounts(Findings *findings)
{
	bool unequal = false;

	foreach_ptr (StudyCell, cell, findings->cells)
	{
		Machine *machine = cell->machine;

		unequal |= machine->cpus != FirstCell(findings->cells)->machine->cpus;
		cell->crowded |= machine->cpus > 0 && cell->workers > machine->cpus;
		if (!cell->crowded && !cell->study->real_load)
			machine->focus = Max(machine->focus, cell->workers);
	}

	foreach_ptr (StudyCell, cell, findings->cells)
	{
		Machine *machine = cell->machine;

		if (machine->focus <= 1)
			machine->focus = Max(machine->focus, cell->workers);
		if (unequal && machine->cpus > 0 && cell->workers > 1 && cell->workers % machine->cpus == 0)
			cell->per_cpu = cell->workers / machine->cpus;
	}
}

static List *
AppendDoubts(List *doubts, const StudyCell *cell)
{
	foreach_ptr (RunWarning, warning, cell ? cell->warnings : NIL)
		if (warning->weakens && !HasText(doubts, warning->kind))
			doubts = lappend(doubts, warning->kind);
	return doubts;
}

/*
 * A lock that once lets two workers in is no lock, even under a workload that
 * does not bring that out.  Nothing is faster or slower than it.
 */
static void
VoidIfBroken(StudyCell *cell)
{
	if (cell->verdict == VERDICT_NONE ||
		!(cell->candidate->broken || (cell->base && cell->base->candidate->broken)))
		return;
	cell->verdict = VERDICT_NONE;
	cell->pipeline = false;
	cell->no_verdict = cell->candidate->broken ? "it lost updates" : "the baseline lost updates";
}

/* Fill in what follows from the cells. */
void
WeighVerdicts(Findings *findings)
{
	foreach_ptr (Study, study, findings->studies)
		LinkBaselines(findings, study);
	WeighCounts(findings);

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		CHECK_FOR_INTERRUPTS();
		foreach_ptr (Candidate, other, findings->candidates)
			candidate->broken |= other->broken && SameText(other->key, candidate->key);
	}

	foreach_ptr (StudyCell, cell, findings->cells)
	{
		CHECK_FOR_INTERRUPTS();
		cell->doubts = AppendDoubts(AppendDoubts(NIL, cell), cell->base);
		VoidIfBroken(cell);
	}

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		candidate->in_server = JudgedCells(RealLoadCells(candidate->cells)) != NIL;
		candidate->decisive = DecisiveCells(candidate->cells);
		candidate->standings = CountVerdicts(candidate->decisive);
	}
	findings->standings = CountVerdicts(findings->cells);
}

/*-------------------------------------------------------------------------
 *
 * verdicts.c
 *	  Weighs each verdict by the warnings of its runs, and by the CPUs of its machine.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/findings.h"

/* Return the kinds of warning that have this effect. */
WarningSet
WarningsWith(const Findings *findings, WarningEffect effect)
{
	WarningSet warnings = 0;

	foreach_ptr (WarningKind, kind, findings->kinds)
		warnings |= kind->effect == effect ? kind->bit : 0;
	return warnings;
}

/* Say why a cell has no verdict; NULL if it has one, or is the baseline's. */
const char *
WhyNoVerdict(const Summary *cell)
{
	if (cell->test.verdict != VERDICT_NONE || cell->is_baseline)
		return NULL;
	if (isnan(cell->first.round + cell->first.candidate))
		return "its runs have no round and candidate to pair them by";
	if (cell->first.baseline == NULL)
		return "its batch has no baseline";
	if (cell->obstacle)
		return cell->obstacle;
	return cell->n == 0 ? "none of its runs has a time per operation" :
						  "the baseline has no time per operation in any of its rounds";
}

/* Set each worker count against the CPUs of its machine. */
static void
WeighCounts(Findings *findings, WarningSet crowding)
{
	bool unequal = false;

	foreach_ptr (Cell, cell, findings->cells)
	{
		Machine *machine = cell->machine;

		unequal |= machine->cpus != FirstCell(findings->cells)->machine->cpus;
		cell->crowded =
			(cell->own.warnings & crowding) || (machine->cpus > 0 && cell->workers > machine->cpus);
		if (!cell->crowded && !cell->batch->real_load)
			machine->focus = Max(machine->focus, cell->workers);
	}

	foreach_ptr (Cell, cell, findings->cells)
	{
		Machine *machine = cell->machine;

		if (machine->focus <= 1)
			machine->focus = Max(machine->focus, cell->workers);
		if (unequal && machine->cpus > 0 && cell->workers > 1 && cell->workers % machine->cpus == 0)
			cell->per_cpu = cell->workers / machine->cpus;
	}
}

/*
 * Take a cell's verdict away if either side has lost updates.  A lock that once lets two workers
 * in is no lock, even under a workload that does not bring that out.
 */
static void
VoidIfBroken(Cell *cell)
{
	if (cell->test.verdict == VERDICT_NONE ||
		!(cell->candidate->broken || (cell->base && cell->base->candidate->broken)))
		return;
	cell->test.verdict = VERDICT_NONE;
	cell->own.pipeline = false;
	cell->no_verdict = cell->candidate->broken ? "it lost updates" : "the baseline lost updates";
}

/* Fill in what follows from the cells. */
void
WeighVerdicts(Findings *findings)
{
	WarningSet crowding = WarningsWith(findings, EFFECT_CROWDED);
	WarningSet voiding = WarningsWith(findings, EFFECT_VOIDS);

	WeighCounts(findings, crowding);
	foreach_ptr (List, cells, GroupTrials(findings->cells, KEY_LABEL))
	{
		bool broken = false;

		foreach_ptr (Cell, cell, cells)
			broken |= fabs(cell->own.lost_updates) > 0 || (cell->own.warnings & voiding);
		foreach_ptr (Cell, cell, cells)
			cell->candidate->broken = broken;
	}

	foreach_ptr (Cell, cell, findings->cells)
	{
		cell->doubts = (cell->own.doubts | (cell->base ? cell->base->own.doubts : 0)) & ~crowding;
		cell->no_verdict = WhyNoVerdict(&cell->own);
		VoidIfBroken(cell);
	}

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		candidate->in_server = JudgedCells(RealLoadCells(candidate->cells)) != NIL;
		candidate->decisive = DecisiveCells(candidate->cells);
		candidate->standings = CountVerdicts(candidate->decisive);
	}
	findings->decisive = DecisiveCells(findings->cells);
}

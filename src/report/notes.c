/*-------------------------------------------------------------------------
 *
 * notes.c
 *	  The cautions and other notes that qualify a headline, a sentence each.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/report.h"
#include "report/words.h"
#include "shared/texts.h"

/* From this share of all runs, a disturbed machine takes a caution. */
#define DISTURBED_SHARE 0.1

/* What a reader must know before believing anything else. */
List *
ListCautions(const Findings *findings)
{
	List *broken = NIL;
	List *kinds = NIL;
	List *cautions = NIL;
	long long runs = 0;
	long long disturbed = 0;
	bool pooled = false;

	foreach_ptr (Candidate, candidate, findings->candidates)
		if (candidate->broken)
			broken = lappend(broken, candidate->name);
	if (broken)
		AddText(cautions, "CAUTION: %s lost updates, as no working lock does.",
				Enumerated(broken, 3));
	foreach_ptr (char, text, findings->cautions)
		AddText(cautions, "CAUTION: %s", text);

	foreach_ptr (StudyCell, cell, findings->cells)
	{
		int64 warned = 0;

		foreach_ptr (RunWarning, warning, cell->warnings)
		{
			warned += warning->effect == EFFECT_DISTURBED ? warning->runs : 0;
			if (warning->effect != EFFECT_BAD_BUILD || HasText(kinds, warning->kind))
				continue;
			kinds = lappend(kinds, warning->kind);
			AddText(cautions, "CAUTION: %s: %s.", Capitalized(warning->kind), warning->example);
		}
		runs += cell->runs;
		disturbed += Min(warned, cell->runs);
		pooled |= cell->shortest_ms < cell->longest_ms;
	}

	if ((double) disturbed > DISTURBED_SHARE * (double) runs)
		AddText(cautions, "CAUTION: Other work or a quota took CPU time from %lld of %lld runs.",
				disturbed, runs);
	if (pooled)
		AddText(cautions, "CAUTION: Runs of different durations are pooled.");
	return cautions;
}

/* The first cell without a verdict.  Its case is named if the candidate has verdicts elsewhere. */
char *
NoVerdictText(const Findings *findings)
{
	foreach_ptr (StudyCell, cell, findings->cells)
		if (cell->no_verdict)
			return psprintf("There is no verdict on %s%s: %s.", cell->candidate->name,
							TextIf(cell->candidate->standings.judged > 0, " in one case (%s)",
								   CaseName(findings, cell)),
							cell->no_verdict);
	return NULL;
}

/* In how many cases machines have different verdicts, with the widest gap as an example. */
char *
AgreementText(const Findings *findings, bool even_if_they_agree)
{
	const StudyCell *high = NULL;
	const StudyCell *low = NULL;
	List *decided = NIL;
	int shared = 0;
	int disputed = 0;

	foreach_ptr (StudyCell, cell, findings->cells)
		if (Finding(cell) != VERDICT_NONE && Finding(cell) != VERDICT_OPEN)
			decided = lappend(decided, cell);

	foreach_ptr (List, views, GroupCells(decided, BY_CANDIDATE | BY_STUDY | BY_LOAD))
	{
		const StudyCell *most = linitial(views);
		const StudyCell *least = most;

		shared += CompareCells(most, llast(views), BY_MACHINE) != 0;
		foreach_ptr (StudyCell, cell, views)
		{
			most = cell->speedup > most->speedup ? cell : most;
			least = cell->speedup < least->speedup ? cell : least;
		}
		if (most->verdict == least->verdict || most->machine == least->machine)
			continue;
		if (disputed++ == 0 || most->speedup / least->speedup > high->speedup / low->speedup)
		{
			high = most;
			low = least;
		}
	}

	if (disputed > 0)
		return psprintf("The machines disagree in %d of the %s decided on more than one: "
						"%s (%s) is %sx on %s, but %sx on %s.",
						disputed, Counted(shared, "case"), high->candidate->name,
						CellName(high, BY_STUDY | BY_LOAD), RatioText(high->speedup),
						high->machine->name, RatioText(low->speedup), low->machine->name);
	if (!even_if_they_agree)
		return NULL;
	if (shared == 0)
		return "No case is decided on more than one machine.";
	return psprintf("The machines agree in the %s decided on more than one.",
					Counted(shared, "case"));
}

static char *
TiesText(const Findings *findings)
{
	List *tied = NIL;

	foreach_ptr (Candidate, candidate, findings->candidates)
		if (candidate->tied && candidate != findings->recommended &&
			candidate->standings.judged > 0)
			AddText(tied, "\"%s\"", candidate->name);
	return tied ? psprintf("Finalists that cannot be told from it: %s.", Enumerated(tied, 4)) :
				  NULL;
}

static List *
AppendAny(List *notes, const char *text)
{
	return text ? AppendNewText(notes, text) : notes;
}

/* The notes that are neither cautions nor prices, the weightiest first. */
List *
ListNotes(const Findings *findings)
{
	List *notes =
		AppendAny(NIL, findings->lead || findings->tuning ? NoVerdictText(findings) : NULL);

	notes = list_concat(notes, ListRealLoadNotes(findings));
	notes = AppendAny(AppendAny(notes, AgreementText(findings, false)), TiesText(findings));
	foreach_ptr (StudyCell, cell, JudgedCells(findings->cells))
	{
		if (cell->base && cell->candidate->standings.best && cell->workers > 1 &&
			!cell->study->real_load && isnan(cell->longest_wait - cell->base->longest_wait))
			notes = AppendAny(notes,
							  "Waits that were not timed may hide a price; latency=on times them.");

		/* Rows do not tell readers from writers, and the command does so only in the report. */
		if (HasModes(cell))
			notes = AppendAny(notes,
							  "Verdicts are on readers and writers together; the report has each.");
		else if (findings->command == NULL && strstr(cell->study->workload, "reads="))
			notes = AppendAny(
				notes,
				"Verdicts are on readers and writers together; spinstress_last_modes() has each.");
	}
	return notes;
}

/* A sentence on the candidates that a table of these cells lacks, if there are any. */
List *
ListOthers(const Findings *findings, const List *shown)
{
	List *others = NIL;

	foreach_ptr (Candidate, other, findings->candidates)
	{
		const Standings *s = &other->standings;
		const char *if_it_gains = s->worst ? "a trade" : "gains";
		const char *if_not = s->worst ? "loses" : "no gain shown";

		if (s->judged > 0 && FindCell(shown, linitial(other->cells), BY_CANDIDATE) == NULL)
			AddText(others, "%s (%s)", other->name, s->best ? if_it_gains : if_not);
	}
	return others ? list_make1(psprintf("Not in the table: %s.", Enumerated(others, 4))) : NIL;
}

/* A sentence on what the winner is, if there is one. */
List *
ListWinner(const Findings *findings)
{
	const Candidate *lead = findings->lead;

	if (lead == NULL || lead->phrase == NULL || lead->standings.best == NULL)
		return NIL;
	return list_make1(psprintf("%s: %s.", lead->name, lead->phrase));
}

/*-------------------------------------------------------------------------
 *
 * real_load.c
 *	  What a report says of pgbench, and of the way from a search to a patch.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "options/waiting.h"
#include "report/report.h"
#include "report/words.h"

/* A difference between two binaries of up to this ratio may come from where their code lies. */
#define LAYOUT_EFFECT 1.015

/* A strategy's lines are this wide in a command, which leaves room for the rest of it. */
#define STRATEGY_WIDTH 38

/* A verdict as what it leaves possible. */
static char *
RulesOutText(const StudyCell *cell)
{
	if (isnan(cell->ci_low))
		return psprintf("about %sx, but too few pairs (%d) to rule anything out",
						RatioText(cell->speedup), cell->pairs);
	if (cell->ci_low > 1)
		return psprintf("a gain of %s to %s", Percent(cell->ci_low, false),
						Percent(cell->ci_high, true));
	if (cell->ci_high < 1)
		return psprintf("a loss of %s to %s", Percent(cell->ci_high, false),
						Percent(cell->ci_low, true));
	return psprintf("no gain over %s; a loss of up to %s is possible", Percent(cell->ci_high, true),
					Percent(cell->ci_low, true));
}

/* The cell that a brief quotes: the best win in a server, or else that with the most clients. */
static const StudyCell *
QuotedCell(const List *series)
{
	const StudyCell *best = CountVerdicts(RealLoadCells(series)).best;

	return best ? best : llast(series);
}

/* What pgbench rules out in these cells, at every count or just at one. */
List *
ListRealLoadResults(const Findings *findings, const List *cells, bool all_counts)
{
	int place = BY_WORKERS | (list_length(findings->machines) > 1 ? BY_MACHINE : 0);
	List *sentences = NIL;

	foreach_ptr (List, series, GroupCells(JudgedCells(cells), BY_CANDIDATE | BY_MACHINE | BY_STUDY))
	{
		const StudyCell *quoted = QuotedCell(series);

		foreach_ptr (StudyCell, cell, series)
			if (cell->study->real_load && (all_counts || cell == quoted))
				AddText(sentences, "%s under %s (%s): %s.", cell->candidate->name,
						Shortened(cell->study->workload, REPORT_WIDTH), CellName(cell, place),
						RulesOutText(cell));
	}
	return sentences;
}

/* Does this strategy read the lock before even its first try? */
static bool
AlwaysReadsFirst(const char *strategy)
{
	const Preset *preset = PresetOf(strategy);

	return strstr(strstr(strategy, "test=") || !preset ? strategy : preset->options, "test=always");
}

/* The recommended strategy, if it looks like a way for a server to wait, and is safe to quote. */
static const char *
StrategyToApply(const Findings *findings)
{
	const char *text = findings->recommended ? findings->recommended->key : "";
	const Preset *preset = PresetOf(text);
	bool plain = text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_= ")] == '\0';

	return plain && preset && WaitingLock(preset) && strlen(text) < MAX_TEXT_BYTES ? text : NULL;
}

/* What a verdict from the hammer, or from slices, does not cover. */
List *
ListRealLoadNotes(const Findings *findings)
{
	List *real = RealLoadCells(findings->cells);
	const char *strategy = StrategyToApply(findings);

	if (findings->tuning && real == NIL && strategy)
		return list_make1(psprintf(
			"This holds for the hammer only. Confirm it in a server: spinstress tune --pgbench --strategy '%s'",
			strategy));
	if (findings->tuning && real == NIL)
		return list_make1(psprintf(
			"This holds for the hammer only. %s: spinstress tune --pgbench",
			findings->recommended ?
				"Confirm it with a patched server and spinstress builds, or search in a stock one" :
				"To search in a server"));

	foreach_ptr (StudyCell, cell, real)
		if (AlwaysReadsFirst(cell->strategy))
			return list_make1(psprintf(
				"Under pgbench the first try stays the server's, so %s read the lock first only while waiting.",
				cell->candidate->name));
	foreach_ptr (StudyCell, cell, real)
		if (strcmp(cell->strategy, "pgbench") == 0 && (cell->ci_low > 1 || cell->ci_high < 1) &&
			fabs(log(cell->speedup)) < log(LAYOUT_EFFECT))
			return list_make1(
				pstrdup("Between two binaries, a difference near 1% may come from the linker."));
	return NIL;
}

/* The command that makes a patch of what a search in a server recommends; NULL if there is none. */
DocumentItem *
PatchItem(const Findings *findings)
{
	const char *strategy = StrategyToApply(findings);

	if (strategy == NULL || !findings->recommended->in_server)
		return NULL;
	return NewItem(ITEM_VERBATIM,
				   psprintf("  spinstress patch '%s' --source DIR",
							Joined(WrappedLines(strategy, STRATEGY_WIDTH), "\n    ")));
}

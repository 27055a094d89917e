/*-------------------------------------------------------------------------
 *
 * verdicts.c
 *	  How a report counts, marks and qualifies verdicts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/verdicts.h"
#include "report/words.h"
#include "shared/texts.h"

static const char *const Marks[] = {"", "+", "-", "=", "?"};
static const char *const Meanings[] = {NULL, "faster", "slower", "within 2%", "open"};

/* The verdict, unless it says more of the CPU than of the lock. */
Verdict
Finding(const StudyCell *cell)
{
	return cell->pipeline ? VERDICT_NONE : cell->verdict;
}

Standings
CountVerdicts(const List *cells)
{
	Standings standings = {0};
	ListCell *each;

	foreach (each, cells)
	{
		const StudyCell *cell = lfirst(each);
		Verdict verdict = Finding(cell);

		standings.counts[verdict]++;
		standings.total += cell->verdict != VERDICT_NONE;
		if (verdict == VERDICT_FASTER && (standings.best == NULL || cell->speedup > standings.best->speedup))
			standings.best = cell;
		if (verdict == VERDICT_FASTER && (standings.least == NULL || cell->speedup < standings.least->speedup))
			standings.least = cell;
		if (verdict == VERDICT_SLOWER && (standings.worst == NULL || cell->speedup < standings.worst->speedup))
			standings.worst = cell;
	}
	return standings;
}

static List *
AppendDoubts(List *doubts, const List *warnings)
{
	ListCell *each;

	foreach (each, warnings)
		if (((RunWarning *) lfirst(each))->weakens)
			doubts = AppendNewText(doubts, ((RunWarning *) lfirst(each))->kind);
	return doubts;
}

/* The kinds of warning, from either side, that bear on a cell's verdict. */
List *
ListDoubts(const StudyCell *cell)
{
	return AppendDoubts(AppendDoubts(NIL, cell->warnings), cell->base ? cell->base->warnings : NIL);
}

char *
IntervalText(const StudyCell *cell)
{
	const char *low = RatioText(cell->ci_low);

	/* After a power of ten, a dash would look like a sign. */
	return low ? psprintf(strchr(low, 'e') ? "%s..%s" : "%s-%s", low, RatioText(cell->ci_high)) : NULL;
}

const char *
VerdictClass(const StudyCell *cell)
{
	return cell->pipeline ? "pipeline" : VerdictNames[cell->verdict];
}

/* An open verdict shows its estimate like any other.  The cell may be NULL. */
void
AddVerdictCell(TableLine *line, const StudyCell *cell, bool with_interval)
{
	const char *interval = cell && with_interval ? IntervalText(cell) : NULL;

	if (cell == NULL || cell->verdict == VERDICT_NONE)
	{
		AddCell(line, "n/a", NULL);
		return;
	}
	AddCell(line,
			psprintf("%s%s%s%s", RatioText(cell->speedup), interval ? psprintf(" (%s)", interval) : " ",
					 cell->pipeline ? "~" : Marks[cell->verdict], ListDoubts(cell) ? "!" : " "),
			VerdictClass(cell));
}

/* What those marks mean that these cells have. */
char *
MarksText(const List *cells)
{
	Standings standings = CountVerdicts(cells);
	List *meanings = NIL;
	bool pipeline = false;
	bool doubts = false;
	ListCell *each;

	for (Verdict verdict = VERDICT_FASTER; verdict < VERDICT_KINDS; verdict++)
		if (standings.counts[verdict] > 0)
			meanings = lappend(meanings, psprintf("%s %s", Marks[verdict], Meanings[verdict]));

	foreach (each, cells)
	{
		pipeline |= ((StudyCell *) lfirst(each))->pipeline;
		doubts |= ((StudyCell *) lfirst(each))->verdict != VERDICT_NONE && ListDoubts(lfirst(each)) != NIL;
	}
	if (pipeline)
		meanings = lappend(meanings, pstrdup("~ a few cycles, from the CPU's pipeline"));
	if (doubts)
		meanings = lappend(meanings, pstrdup("! has a warning"));
	return Joined(meanings, ", ");
}

/* "heavy, 2 workers", with as much as it takes to tell. */
char *
PlaceText(const Findings *findings, const StudyCell *cell)
{
	List *parts = NIL;

	if (list_length(findings->sites) > 1)
		parts = lappend(parts, pstrdup(cell->site->name));
	if (list_length(findings->studies) > 1)
		parts = lappend(parts, pstrdup(cell->study->name));
	return Joined(lappend(parts, Counted(cell->workers, cell->study->worker)), ", ");
}

char *
BaselineName(const Findings *findings)
{
	List *names = NIL;
	ListCell *each;

	foreach (each, findings->studies)
		if (((Study *) lfirst(each))->baseline)
			names = AppendNewText(names, ((Study *) lfirst(each))->baseline->name);
	return list_length(names) == 1 ? linitial(names) : pstrdup("the baseline");
}

/* Bounds are rounded outwards, so that they claim no more than the interval does. */
static char *
Percent(double ratio, bool outwards)
{
	double percent = 100 * fabs(ratio - 1);

	if (!outwards && percent < 1)
		return psprintf("%.1f%%", floor(10 * percent) / 10);
	return psprintf("%.0f%%", outwards ? ceil(percent - 1e-9) : floor(percent + 1e-9));
}

/* A verdict as what it leaves possible, with the latency that goes with it. */
char *
RulesOutText(const StudyCell *cell)
{
	char *claim;

	if (isnan(cell->ci_low))
		claim = psprintf("about %sx, but too few pairs (%d) to rule anything out", RatioText(cell->speedup), cell->pairs);
	else if (cell->ci_low > 1)
		claim = psprintf("a gain of %s to %s", Percent(cell->ci_low, false), Percent(cell->ci_high, true));
	else if (cell->ci_high < 1)
		claim = psprintf("a loss of %s to %s", Percent(cell->ci_high, false), Percent(cell->ci_low, true));
	else
		claim = psprintf("no gain over %s; a loss of up to %s is possible",
						 Percent(cell->ci_high, true), Percent(cell->ci_low, true));

	/* Each worker has one operation under way at all times, which gives the mean latency. */
	if (cell->base == NULL || isnan(cell->base->median))
		return claim;
	return psprintf("%s (%s a second against %s, latency %s against %s)", claim,
					NumberText(1e9 / cell->median), NumberText(1e9 / cell->base->median),
					NanosecondsText(cell->workers * cell->median), NanosecondsText(cell->workers * cell->base->median));
}

/* One of a contender's cells, or NULL. */
const StudyCell *
FindCell(const List *cells, const Site *site, const Study *study, int workers)
{
	ListCell *each;

	foreach (each, cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->site == site && cell->study == study && cell->workers == workers)
			return cell;
	}
	return NULL;
}

/* The worker counts of some cells, in order. */
List *
ListCounts(const List *cells)
{
	List *counts = NIL;
	ListCell *each;

	foreach (each, cells)
		counts = list_append_unique_int(counts, ((StudyCell *) lfirst(each))->workers);
	list_sort(counts, list_int_cmp);
	return counts;
}

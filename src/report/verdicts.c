/*-------------------------------------------------------------------------
 *
 * verdicts.c
 *	  How a report counts, marks and qualifies verdicts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "report/cells.h"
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

static const StudyCell *
Slower(const StudyCell *so_far, const StudyCell *cell)
{
	return so_far == NULL || cell->speedup < so_far->speedup ? cell : so_far;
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

		CHECK_FOR_INTERRUPTS();
		standings.counts[verdict]++;
		standings.total += cell->verdict != VERDICT_NONE;
		standings.unjudged += cell->no_verdict != NULL;
		if (verdict == VERDICT_FASTER && (standings.best == NULL || cell->speedup > standings.best->speedup))
			standings.best = cell;
		if (verdict == VERDICT_FASTER)
			standings.least = Slower(standings.least, cell);
		if (verdict == VERDICT_SLOWER)
			standings.worst = Slower(standings.worst, cell);
		if (verdict == VERDICT_OPEN)
			standings.riskiest = Slower(standings.riskiest, cell);
		if (cell->pipeline)
			standings.pipeline = Slower(standings.pipeline, cell);
	}
	return standings;
}

/* How many of a cell's runs have a kind of warning. */
int64
CountWarned(const StudyCell *cell, const char *kind)
{
	ListCell *each;

	foreach (each, cell->warnings)
		if (strcmp(((RunWarning *) lfirst(each))->kind, kind) == 0)
			return ((RunWarning *) lfirst(each))->runs;
	return 0;
}

static List *
AppendDoubts(List *doubts, const List *warnings)
{
	ListCell *each;

	foreach (each, warnings)
	{
		const RunWarning *warning = lfirst(each);

		if (warning->weakens && !HasText(doubts, warning->kind))
			doubts = lappend(doubts, unconstify(char *, warning->kind));
	}
	return doubts;
}

/*
 * A lock that once lets two workers in is no lock, even under a workload that
 * does not bring that out.  Nothing is faster or slower than it.
 */
static void
VoidIfBroken(StudyCell *cell)
{
	if (cell->verdict == VERDICT_NONE || !(cell->contender->broken || (cell->base && cell->base->contender->broken)))
		return;
	cell->verdict = VERDICT_NONE;
	cell->pipeline = false;
	cell->no_verdict = cell->contender->broken ? "it lost updates" : "the baseline lost updates";
}

/* Fill in what follows from the cells, once they are linked to their baselines. */
void
WeighVerdicts(Findings *findings)
{
	List *broken = NIL;
	ListCell *each;

	foreach (each, findings->contenders)
		if (((Contender *) lfirst(each))->broken)
			broken = lappend(broken, unconstify(char *, ((Contender *) lfirst(each))->key));
	foreach (each, findings->contenders)
	{
		CHECK_FOR_INTERRUPTS();
		((Contender *) lfirst(each))->broken = HasText(broken, ((Contender *) lfirst(each))->key);
	}

	foreach (each, findings->cells)
	{
		StudyCell *cell = lfirst(each);

		CHECK_FOR_INTERRUPTS();
		cell->doubts = AppendDoubts(AppendDoubts(NIL, cell->warnings), cell->base ? cell->base->warnings : NIL);
		VoidIfBroken(cell);
	}

	foreach (each, findings->contenders)
	{
		Contender *contender = lfirst(each);

		list_sort(contender->cells, CompareByCase);
		contender->standings = CountVerdicts(contender->cells);
	}
	findings->standings = CountVerdicts(findings->cells);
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
					 cell->pipeline ? "~" : Marks[cell->verdict], cell->doubts ? "!" : " "),
			VerdictClass(cell));
}

/* What those marks mean that these cells have. */
char *
MarksText(const List *cells)
{
	Standings standings = CountVerdicts(cells);
	List *meanings = NIL;
	bool doubts = false;
	ListCell *each;

	for (Verdict verdict = VERDICT_FASTER; verdict < VERDICT_KINDS; verdict++)
		if (standings.counts[verdict] > 0)
			meanings = lappend(meanings, psprintf("%s %s", Marks[verdict], Meanings[verdict]));

	foreach (each, cells)
		doubts |= ((StudyCell *) lfirst(each))->verdict != VERDICT_NONE && ((StudyCell *) lfirst(each))->doubts != NIL;
	if (standings.pipeline)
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

/* "3.2x (bare, 2 workers; warning: starved worker)". */
char *
CaseText(const Findings *findings, const StudyCell *cell)
{
	return psprintf("%sx (%s%s%s)", RatioText(cell->speedup), PlaceText(findings, cell),
					cell->doubts ? "; warning: " : "", cell->doubts ? Enumerated(cell->doubts, 2) : "");
}

/* "about 0.20x (0.10-1.30; bare, 2 workers)". */
char *
EstimateText(const Findings *findings, const StudyCell *cell)
{
	return psprintf("about %sx (%s; %s)", RatioText(cell->speedup),
					IntervalText(cell) ? IntervalText(cell) : "too few rounds", PlaceText(findings, cell));
}

/* What a sentence has to add if it denies a difference, although the table has one that is the pipeline's. */
const char *
BeyondCycles(const Standings *standings)
{
	return standings->pipeline ? " beyond a few cycles" : "";
}

const char *
BaselineName(const Findings *findings)
{
	const char *name = NULL;
	ListCell *each;

	foreach (each, findings->studies)
	{
		const Contender *baseline = ((Study *) lfirst(each))->baseline;

		if (baseline && name && strcmp(name, baseline->name) != 0)
			return "the baseline";
		name = baseline ? baseline->name : name;
	}
	return name ? name : "the baseline";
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
	if (cell->base == NULL || !isfinite(cell->workers * cell->median + cell->workers * cell->base->median))
		return claim;
	return psprintf("%s (%s a second against %s, latency %s against %s)", claim,
					NumberText(1e9 / cell->median), NumberText(1e9 / cell->base->median),
					NanosecondsText(cell->workers * cell->median), NanosecondsText(cell->workers * cell->base->median));
}

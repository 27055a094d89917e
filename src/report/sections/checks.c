/*-------------------------------------------------------------------------
 *
 * checks.c
 *	  What a brief says of the checks on ordinary loads: a part of its headline, and a table.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/checks.h"
#include "report/model/ranking.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/words.h"
#include "report/sections/checks.h"
#include "report/sections/phrases.h"
#include "report/sections/tables.h"

/* This is room for all the checks of four candidates. */
#define MAX_ROWS 24

#define MAX_NAMES 3

/* List the candidates that have checks: the lead, and then the others by their rank. */
static List *
CheckedCandidates(const Findings *findings)
{
	List *checked = findings->lead->checks ? list_make1(findings->lead) : NIL;

	foreach_ptr (Candidate, candidate, findings->candidates)
		if (candidate->checks && candidate != findings->lead)
			checked = lappend(checked, candidate);
	return checked;
}

/* Give the greatest loss of the first of some candidates, and name the others. */
static char *
LossText(const Findings *findings, const List *losers)
{
	const Candidate *first = linitial(losers);
	Standings standings = CountVerdicts(first->checks);
	int losses = standings.counts[VERDICT_SLOWER];
	List *others = NIL;

	foreach_ptr (Candidate, loser, losers)
		if (loser != first)
			others = lappend(others, loser->name);

	return psprintf("%s%s is slower in %d of %s on ordinary loads (%s%sx %s)%s",
					first->standings.best ? "however, " : "", first->name, losses,
					Counted(list_length(first->checks), "check"), losses > 1 ? "down to " : "",
					RatioText(standings.worst->test.speedup), CasePhrase(findings, standings.worst),
					TextIf(others, ", and so %s %s", list_length(others) > 1 ? "are" : "is",
						   Enumerated(others, MAX_NAMES)));
}

/* Say how much a candidate may yet lose in some of its checks, none of which shows a large loss. */
char *
PossibleLossText(const List *checks, const char *subject)
{
	double low = WeakestResult(checks)->test.low;
	char *loads = Enumerated(CheckedLoads(checks), MAX_NAMES);
	int unbounded = 0;

	foreach_ptr (CaseResult, check, checks)
		unbounded += check->test.verdict == VERDICT_NONE || !(check->test.low > 0);
	if (unbounded > 0)
		return psprintf("on %s a loss is not ruled out, since %d of %s %s no interval", loads,
						unbounded, Counted(list_length(checks), "check"),
						unbounded == 1 ? "has" : "have");
	if (low >= 1)
		return psprintf("on %s %s loses nothing", loads, subject);
	return psprintf("on %s %s loses at most %s", loads, subject, BoundPercent(low, ROUND_DOWN));
}

/* Return the clause that the headline of a comparison has on its checks; NULL if it has none. */
char *
ChecksText(const Findings *findings)
{
	List *checked = findings->lead ? CheckedCandidates(findings) : NIL;
	List *losers = NIL;
	const Candidate *first;

	foreach_ptr (Candidate, candidate, checked)
		if (LosesInChecks(candidate))
			losers = lappend(losers, candidate);
	if (losers)
		return LossText(findings, losers);
	if (checked == NIL)
		return NULL;

	first = linitial(checked);
	return psprintf("no check showed a loss, and %s", PossibleLossText(first->checks, first->name));
}

/* Add the table of the checks, and return its results.  There has to be a lead. */
List *
AddChecks(Document *document, const Findings *findings, List **explained)
{
	List *checked = CheckedCandidates(findings);
	List *all = NIL;
	List *shown;
	int differences;

	foreach_ptr (Candidate, candidate, checked)
		all = list_concat(all, candidate->checks);
	if (all == NIL)
		return NIL;

	shown = list_truncate(list_copy(all), MAX_ROWS);
	differences = Differences(shown);
	AddTable(document,
			 ResultTable(shown, COLUMNS_PAIRS | COLUMNS_VERDICT, differences & BY_CANDIDATE,
						 (differences & BY_MACHINE) | BY_BATCH | BY_WORKERS));
	AddLine(document,
			psprintf("These are the checks%s on ordinary loads, %s.%s",
					 TextIf(!(differences & BY_CANDIDATE), " of %s",
							FirstResult(shown)->candidate->name),
					 findings->tuning ? psprintf("each with %g%% confidence", ConfidencePercent()) :
										psprintf("with %s", ConfidenceText(findings)),
					 TextIf(list_length(shown) < list_length(all), " The report has all %d.",
							list_length(all))));
	ExplainColumns(document, shown, COLUMNS_VERDICT, explained);
	return shown;
}

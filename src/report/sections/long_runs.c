/*-------------------------------------------------------------------------
 *
 * long_runs.c
 *	  What a report says of a server's age: the long runs, trends, and background work.
 *
 * Under pgbench, each candidate first has a long run, without interruption.  The figures on that
 * are in its item of the record's "passes", which docs/results.md describes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/record.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/long_runs.h"
#include "report/sections/phrases.h"

/* If two candidates' runs differ from their long runs by this ratio of each other, a brief names
 * both. */
#define UNLIKE_SHARES 1.2

static double
FigureOf(const CaseResult *result, const char *part, const char *key)
{
	return NumberOf(Member(result->item, part), key);
}

/* Write a time; NULL if it is unknown. */
static char *
SecondsText(double seconds)
{
	if (!(seconds >= 0 && seconds < 1e6))
		return NULL;
	return seconds < 9.95 ? psprintf("%.2g s", seconds) : psprintf("%.0f s", seconds);
}

/* Write for how long each round has run a result's server on new tables; NULL unless it did. */
char *
EqualAgeText(const CaseResult *result)
{
	return SecondsText(FigureOf(result, "rounds", "equal_age_seconds"));
}

/* Return the throughput of a result's runs, divided by that of its long run. */
static double
ShareOfLevel(const CaseResult *result)
{
	if (!isnan(FigureOf(result, "rounds", "equal_age_seconds")))
		return NAN;
	return result->summary.ops_per_s / FigureOf(result, "long_run", "tps");
}

/* Return the ratio by which a result's throughput has changed, either way; NaN if it was level. */
static double
TrendSize(const CaseResult *result)
{
	double first = FigureOf(result, "trend", "first_tps");
	double last = FigureOf(result, "trend", "last_tps");

	return first >= 0 && last >= 0 ? fmax(first, last) / fmin(first, last) : NAN;
}

/* Describe a result's trend, and the age at which it was compared. */
static char *
TrendText(const Findings *findings, const CaseResult *result)
{
	double first = FigureOf(result, "trend", "first_tps");
	double last = FigureOf(result, "trend", "last_tps");
	List *course = ItemsOf(result->item, "course");
	double age = FigureOf(result, "rounds", "equal_age_seconds");
	char *span;

	if (isnan(age) && course)
		age = NumberOf(llast(course), "seconds");
	span = SecondsText(age);

	return psprintf("The throughput of %s does not level off: %s it %s from %s to %s tps%s.%s",
					result->candidate->name, CasePhrase(findings, result),
					last < first ? "fell" : "rose", NumberText(first), NumberText(last),
					TextIf(span, " in %s", span),
					TextIf(Member(result->item, "rounds"),
						   " So the comparison is at equal age, and holds only for that time."));
}

/* Say what background work a result's runs have had; NULL if they were not made to have any. */
static char *
BackgroundText(const Findings *findings, const CaseResult *result)
{
	char *age = EqualAgeText(result);
	double autovacuums = FigureOf(result, "rounds", "autovacuums");
	double checkpoints = FigureOf(result, "rounds", "checkpoints");

	if (age == NULL || !(autovacuums >= 0 && checkpoints >= 0))
		return NULL;
	return psprintf("Background work counts: %s, the server of %s had %s and %s in %s of %s.",
					CasePhrase(findings, result), result->candidate->name,
					Counted(autovacuums, "autovacuum"), Counted(checkpoints, "checkpoint"),
					Counted(list_length(result->summary.runs), "round"), age);
}

static double
WorkCount(const CaseResult *result)
{
	return FigureOf(result, "rounds", "autovacuums") + FigureOf(result, "rounds", "checkpoints");
}

/* Return the first result with the greatest figure; NULL if none has that figure. */
static const CaseResult *
Greatest(const List *results, double (*figure)(const CaseResult *result))
{
	const CaseResult *greatest = NULL;

	foreach_ptr (CaseResult, result, results)
		if (!isnan(figure(result)) && (greatest == NULL || figure(result) > figure(greatest)))
			greatest = result;
	return greatest;
}

/* List the results under the user's own load. */
static List *
OwnResults(const Findings *findings)
{
	List *results = NIL;

	foreach_ptr (CaseResult, result, findings->results)
		if (result->item && !result->batch->run->is_check)
			results = lappend(results, result);
	return results;
}

/* List what a reader has to know of the servers' age. */
List *
ListAgeCautions(const Findings *findings)
{
	List *results = OwnResults(findings);
	const CaseResult *steepest = Greatest(results, TrendSize);
	const CaseResult *busiest = Greatest(results, WorkCount);
	List *cautions = NIL;

	if (steepest)
		cautions = lappend(cautions, TrendText(findings, steepest));
	foreach_ptr (CaseResult, result, results)
		if (FigureOf(result, "trend", "needs_vacuum") > 0 &&
			FigureOf(result, "trend", "last_tps") < FigureOf(result, "trend", "first_tps"))
		{
			AddText(
				cautions,
				"Dead rows piled up under %s, since spinstress sets autovacuum=off. To measure with vacuum, --set autovacuum=on and a short autovacuum_naptime.",
				result->candidate->name);
			break;
		}
	if (busiest && (steepest == NULL || WorkCount(busiest) > 0) &&
		BackgroundText(findings, busiest))
		cautions = lappend(cautions, BackgroundText(findings, busiest));
	return cautions;
}

/* Say how the runs compare with the long runs; NULL unless some of those were level. */
char *
LevelText(const Findings *findings)
{
	const CaseResult *lowest = NULL;
	const CaseResult *highest = NULL;
	double low = INFINITY;
	double high = 0;

	foreach_ptr (CaseResult, result, OwnResults(findings))
	{
		double share = ShareOfLevel(result);

		if (!(share > 0 && isfinite(share)))
			continue;
		if (share < low)
		{
			low = share;
			lowest = result;
		}
		if (share > high)
		{
			high = share;
			highest = result;
		}
	}
	if (lowest == NULL || highest == NULL)
		return NULL;
	if (high > UNLIKE_SHARES * low && lowest->candidate != highest->candidate)
		return psprintf(
			"The runs of %s have %.0f%% of the throughput at which its uninterrupted run levelled off, and those of %s have %.0f%%. Either the machine's speed has changed, or the speedup is not that of long runs. Repeat this before you rely on it.",
			highest->candidate->name, 100 * high, lowest->candidate->name, 100 * low);
	return psprintf(
		"These runs have %s%.0f%% of the throughput at which an uninterrupted run of each candidate levelled off.",
		TextIf(round(100 * low) < round(100 * high), "%.0f to ", 100 * low), 100 * high);
}

/* Say how the rounds of a case were made; NULL if none was. */
static char *
RoundsText(const CaseResult *result)
{
	double warm_up = FigureOf(result, "rounds", "warm_up_seconds");
	char *age = EqualAgeText(result);
	const char *start = "kept the server up, and made new connections";

	if (SecondsText(warm_up) == NULL)
		return NULL;
	if (age)
		return psprintf(
			"Each round made new tables, %sand measured each server for %s without interruption.",
			TextIf(warm_up > 0, "ran the load for %s, ", SecondsText(warm_up)), age);

	if (FigureOf(result, "rounds", "restarted") > 0)
		start = "restarted each server";
	return psprintf(
		"Each round %s, %sand ran the load for %s before it measured.%s", start,
		TextIf(FigureOf(result, "rounds", "prewarmed") > 0, "read the load's tables, "),
		SecondsText(warm_up),
		TextIf(
			FigureOf(result, "rounds", "slices_failed") > 0,
			" Short slices did not have the throughput of the long runs, so each run is one slice."));
}

static TableRow *
LongRunRow(const CaseResult *result)
{
	List *entries = list_make1(result->candidate->name);
	char *level_after = SecondsText(FigureOf(result, "long_run", "level_after"));

	entries = lappend(entries, SecondsText(FigureOf(result, "long_run", "seconds")));
	entries = lappend(entries, level_after ? level_after : "never");
	entries = lappend(entries, NumberText(FigureOf(result, "long_run", "tps")));
	entries = lappend(entries, NumberText(result->summary.ops_per_s));
	entries = lappend(entries, RatioText(ShareOfLevel(result)));
	return NewRow(entries);
}

/* Add the table of the long runs, and how each case was then measured. */
void
AddLongRuns(Document *document, const Findings *findings)
{
	List *header = list_make4("", "long run", "level after", "level tps");
	List *table = list_make1(NewRow(list_concat(header, list_make2("measured tps", "ratio"))));
	List *results = NIL;
	List *lines = NIL;

	foreach_ptr (CaseResult, result, findings->results)
		if (Member(result->item, "long_run"))
			results = lappend(results, result);
	if (results == NIL)
		return;

	foreach_ptr (List, alike, GroupResults(results, BY_CASE))
	{
		char *name = CaseName(findings, linitial(alike));
		char *rounds = RoundsText(linitial(alike));

		AddRow(table, list_make1(name));
		foreach_ptr (CaseResult, result, alike)
			table = lappend(table, LongRunRow(result));
		if (rounds)
			AddText(lines, "%s: %s", name, rounds);
	}

	BeginSection(document, "Long runs");
	AddTable(document, table);
	AddLine(
		document,
		"Each candidate first had one long run without interruption, to find the throughput at which it levels off. The measured tps is that of the later runs, on which the verdicts rest. Their ratio includes any drift of the machine's speed.");
	AddLines(document, lines, PG_INT32_MAX);
}

/*-------------------------------------------------------------------------
 *
 * costs.c
 *	  What a candidate pays for its throughput.
 *
 * A verdict is on the sum of all workers' acquisitions.  It says nothing of how
 * those were shared out, or of how long anybody waited.  The worst case of each
 * such cost is looked for on its own, so that a mild one cannot hide another.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "stats/tolerance.h"
#include "report/report.h"

#define FAIRNESS_ROUNDING 0.005

/*
 * The figures of readers and writers are totals with no interval, so they have to
 * differ clearly.
 */
#define MODE_KEEPS 0.9

static const char *const ModeNames[ACCESS_MODES] = {
	[MODE_READ] = "readers", [MODE_WRITE] = "writers"};

/* The worst case of one cost. */
typedef struct WorstCost
{
	char *what;
	char *(*text)(double figure);
	const CaseResult *result; /* NULL if there is no such cost */
	double figure;
	double baseline;
	double amount;
} WorstCost;

static bool
HasBaseline(const CaseResult *result)
{
	return result->test.verdict != VERDICT_NONE && result->base != NULL;
}

static bool
WaitsTooLong(const CaseResult *result)
{
	return WaitsClearlyLonger(result->summary.longest_wait, result->base->summary.longest_wait_q3);
}

/* Where a longest wait is not known, the clients' latency has to tell. */
static bool
AnswersTooLate(const CaseResult *result)
{
	return isnan(result->summary.longest_wait - result->base->summary.longest_wait) &&
		   WaitsClearlyLonger(result->latency_p99, result->base->latency_p99);
}

/*
 * Is its typical run clearly worse for some worker than even the worse quarter of the
 * baseline's?
 */
bool
Starves(const CaseResult *result)
{
	return HasBaseline(result) &&
		   (IsClearlyLessFair(result->summary.fairness, result->base->summary.fairness_q1) ||
			WaitsTooLong(result) || AnswersTooLate(result));
}

/* Name the readers or the writers if they lose where the sum shows no loss; otherwise NULL. */
const char *
LosingMode(const CaseResult *result)
{
	for (int mode = 0; mode < ACCESS_MODES; mode++)
		if (result->test.verdict != VERDICT_SLOWER && result->modes[mode].speedup < MODE_KEEPS)
			return ModeNames[mode];
	return NULL;
}

static void
NoteCost(WorstCost *cost, const CaseResult *result, double figure, double baseline, double amount)
{
	if (cost->result == NULL || amount > cost->amount)
		*cost = (WorstCost){cost->what, cost->text, result, figure, baseline, amount};
}

static void
NoteWinnersCosts(WorstCost *fairness, WorstCost *wait, WorstCost *latency, const CaseResult *result)
{
	const CaseResult *base = result->base;

	/* The scheduler favours some clients in any short run, which a long one evens out. */
	if (result->batch->under_pgbench ?
			IsClearlyLessFair(result->summary.fairness, base->summary.fairness) :
			result->summary.fairness < base->summary.fairness - FAIRNESS_ROUNDING &&
				strcmp(FairnessText(result->summary.fairness),
					   FairnessText(base->summary.fairness)) != 0)
		NoteCost(fairness, result, result->summary.fairness, base->summary.fairness,
				 base->summary.fairness - result->summary.fairness);

	/* Longest waits vary much from run to run, so a small difference takes a paired test. */
	if (result->summary.longest_wait > base->summary.longest_wait &&
		(result->summary.waits_longer || WaitsTooLong(result)))
		NoteCost(wait, result, result->summary.longest_wait, base->summary.longest_wait,
				 result->summary.longest_wait - base->summary.longest_wait);
	if (AnswersTooLate(result))
		NoteCost(latency, result, result->latency_p99, base->latency_p99,
				 result->latency_p99 - base->latency_p99);
}

static void
NoteModeCosts(WorstCost *throughput, WorstCost *wait, const CaseResult *result, AccessMode mode)
{
	ModeFigures own = result->modes[mode];
	ModeFigures base = result->base->modes[mode];

	if (result->modes[mode].speedup < MODE_KEEPS)
		NoteCost(throughput, result, own.ops_per_s, base.ops_per_s, -result->modes[mode].speedup);
	if (WaitsClearlyLonger(own.wait_max, base.wait_max))
		NoteCost(wait, result, own.wait_max, base.wait_max, own.wait_max - base.wait_max);
}

static char *
RateText(double rate)
{
	return psprintf("%s/s", isfinite(rate) ? NumberText(rate) : "?");
}

/*
 * List a candidate's costs in some of its results, as rows of a table.  A winner's count in every
 * case, and those of readers or writers wherever the verdict does not already show a loss.
 */
static List *
ListCosts(const Findings *findings, const Candidate *candidate, const List *results)
{
	WorstCost costs[] = {
		{"writers get", RateText},		  {"writers wait up to", NanosecondsText},
		{"readers get", RateText},		  {"readers wait up to", NanosecondsText},
		{"fairness", FairnessText},		  {"longest wait", NanosecondsText},
		{"p99 latency", NanosecondsText},
	};
	List *rows = NIL;

	foreach_ptr (CaseResult, result, results)
	{
		CHECK_FOR_INTERRUPTS();
		if (HasBaseline(result) && result->test.verdict != VERDICT_SLOWER)
		{
			NoteModeCosts(&costs[0], &costs[1], result, MODE_WRITE);
			NoteModeCosts(&costs[2], &costs[3], result, MODE_READ);
		}
		if (HasBaseline(result) && candidate->standings.best && result->workers > 1)
			NoteWinnersCosts(&costs[4], &costs[5], &costs[6], result);
	}

	for (const WorstCost *cost = costs; cost < costs + lengthof(costs); cost++)
		if (cost->result)
			AddRow(rows, list_make4(cost->what, cost->text(cost->figure),
									cost->text(cost->baseline), CaseName(findings, cost->result)));
	return rows;
}

/* Say in a sentence what the lead pays in the cases that decide, and who else does; NULL if nobody
 * does. */
char *
CostsText(const Findings *findings)
{
	List *own = NIL;
	List *others = NIL;

	foreach_ptr (Candidate, candidate, findings->candidates)
		foreach_ptr (TableRow, row,
					 ListCosts(findings, candidate,
							   findings->lead && findings->lead->under_pgbench ?
								   PgbenchResults(candidate->results) :
								   candidate->results))
			if (candidate == findings->lead)
				AddText(own, "%s %s instead of %s (%s)", EntryOf(row, 0), EntryOf(row, 1),
						EntryOf(row, 2), EntryOf(row, 3));
			else
				others = list_append_unique_ptr(others, candidate->name);
	if (own == NIL && others == NIL)
		return NULL;
	return psprintf("%s%s%s",
					TextIf(own, "Costs of %s: %s.", findings->lead->name, Joined(own, "; ")),
					own && others ? " " : "",
					TextIf(others, "The report shows the costs of %s.", Enumerated(others, 3)));
}

void
AddCosts(Document *document, const Findings *findings)
{
	List *table = list_make1(NewRow(list_make4("", "candidate", "baseline", "worst case")));

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		List *rows = ListCosts(findings, candidate, candidate->results);

		table =
			rows ? list_concat(lappend(table, NewRow(list_make1(candidate->name))), rows) : table;
	}
	BeginSection(document, "Costs");
	if (list_length(table) > 1)
		AddTable(document, table);
}

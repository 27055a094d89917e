/*-------------------------------------------------------------------------
 *
 * notices.c
 *	  What a summary says beside its rows.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/report.h"

#define MAX_LABELS 10

/* Enumerate the labels of some cells. */
static char *
LabelsText(const List *summaries)
{
	List *labels = NIL;

	foreach_ptr (List, alike, GroupTrials(summaries, KEY_LABEL))
		labels = lappend(labels, Printable(((Trial *) linitial(alike))->label, false));
	return Enumerated(labels, MAX_LABELS);
}

/* Raise an error if there are cells, and a label that none of them has. */
void
RequireLabel(const List *summaries, const char *label)
{
	foreach_ptr (Summary, cell, summaries)
		if (label == NULL || strcmp(cell->first.label, label) == 0)
			return;
	if (summaries != NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("no trial has the label \"%s\"", label),
				errhint("Labels: %s.", LabelsText(summaries)));
}

static void
NoticeWarning(const List *summaries, const WarningKind *kind)
{
	List *weakened = NIL;
	int runs = 0;

	foreach_ptr (Summary, cell, summaries)
		if (cell->first.baseline && (cell->doubts & kind->bit))
		{
			weakened = lappend(weakened, cell);
			runs += CountWarned(cell->runs, kind->bit);
		}
	if (weakened)
		ereport(NOTICE,
				errmsg("%s, in %d of the runs of %s", kind->name, runs, LabelsText(weakened)),
				errhint("For example: %s.", kind->example));
}

static int
CompareReasons(const void *a, const void *b, int by)
{
	return strcmp(WhyNoVerdict(a), WhyNoVerdict(b));
}

/* Raise a notice for each thing that bears on the verdicts of some cells. */
void
RaiseNotices(const List *summaries, const List *kinds, double alpha)
{
	const Summary *scant = NULL; /* it has too few pairs for an interval */
	List *pipeline = NIL;
	List *unjudged = NIL;
	double shortest = NAN;
	double longest = NAN;
	int verdicts = 0;

	foreach_ptr (Summary, cell, summaries)
	{
		verdicts += cell->test.verdict != VERDICT_NONE;
		if (cell->test.verdict != VERDICT_NONE && isnan(cell->test.low) &&
			(scant == NULL || cell->test.pairs < scant->test.pairs))
			scant = cell;
		pipeline = cell->pipeline ? lappend(pipeline, cell) : pipeline;
		unjudged = WhyNoVerdict(cell) ? lappend(unjudged, cell) : unjudged;
		shortest =
			cell->shortest_ms < cell->longest_ms ? fmin(shortest, cell->shortest_ms) : shortest;
		longest = cell->shortest_ms < cell->longest_ms ? fmax(longest, cell->longest_ms) : longest;
	}

	if (scant)
		ereport(NOTICE,
				errmsg("too few rounds for %s at alpha %g: it takes %d, not %d",
					   verdicts == 1 ? "a verdict" : Counted(verdicts, "verdict"), alpha,
					   FewestRounds(scant->risk), scant->test.pairs));
	foreach_ptr (WarningKind, kind, kinds)
		NoticeWarning(summaries, kind);
	if (pipeline)
		ereport(NOTICE,
				errmsg("with one worker, %s differs from the baseline by only a few CPU cycles, which is negligible", LabelsText(pipeline)),
				errhint("When a loop takes the lock back to back, such a difference comes from the CPU's pipeline and not from the lock. Believe it only if it remains with think=20ns."));
	if (!isnan(shortest))
		ereport(NOTICE,
				errmsg("runs of different durations are pooled: from %.15g ms to %.15g ms", shortest, longest),
				errhint("Fairness and the longest wait depend on the duration."));
	foreach_ptr (List, alike, GroupItems(unjudged, CompareReasons, 0))
		ereport(NOTICE, errmsg("no verdict on %s: %s", LabelsText(alike), WhyNoVerdict(linitial(alike))));
}

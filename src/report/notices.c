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

/* Enumerate the labels of some summaries. */
static char *
LabelsText(const List *summaries)
{
	List *labels = NIL;

	foreach_ptr (List, alike, GroupTrials(summaries, KEY_LABEL))
		labels = lappend(labels, Printable(((Trial *) linitial(alike))->label, false));
	return Enumerated(labels, MAX_LABELS);
}

/* Raise an error if there are summaries, and a label that none of them has. */
void
RequireLabel(const List *summaries, const char *label)
{
	foreach_ptr (Summary, summary, summaries)
		if (label == NULL || strcmp(summary->first.label, label) == 0)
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

	foreach_ptr (Summary, summary, summaries)
		if (summary->first.baseline && (summary->doubts & kind->bit))
		{
			weakened = lappend(weakened, summary);
			runs += CountWarned(summary->runs, kind->bit);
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

/* Raise a notice for each thing that bears on the verdicts of some summaries. */
void
RaiseNotices(const List *summaries, const List *kinds, double alpha)
{
	const Summary *scant = NULL; /* it has too few pairs for an interval */
	List *negligible = NIL;
	List *unjudged = NIL;
	double shortest = NAN;
	double longest = NAN;
	int verdicts = 0;

	foreach_ptr (Summary, summary, summaries)
	{
		verdicts += summary->test.verdict != VERDICT_NONE;
		if (summary->test.verdict != VERDICT_NONE && isnan(summary->test.low) &&
			(scant == NULL || summary->test.pairs < scant->test.pairs))
			scant = summary;
		negligible = summary->negligible ? lappend(negligible, summary) : negligible;
		unjudged = WhyNoVerdict(summary) ? lappend(unjudged, summary) : unjudged;
		shortest = summary->shortest_ms < summary->longest_ms ?
					   fmin(shortest, summary->shortest_ms) :
					   shortest;
		longest = summary->shortest_ms < summary->longest_ms ? fmax(longest, summary->longest_ms) :
															   longest;
	}

	if (scant)
		ereport(NOTICE,
				errmsg("too few rounds for %s at alpha %g: it takes %d, not %d",
					   verdicts == 1 ? "a verdict" : Counted(verdicts, "verdict"), alpha,
					   FewestRounds(scant->risk), scant->test.pairs));
	foreach_ptr (WarningKind, kind, kinds)
		NoticeWarning(summaries, kind);
	if (negligible)
		ereport(NOTICE,
				errmsg("with one worker, %s differs from the baseline by only a few CPU cycles, which is negligible", LabelsText(negligible)),
				errhint("When a loop takes the lock back to back, such a difference comes from the CPU's pipeline and not from the lock. Believe it only if it remains with think=20ns."));
	if (!isnan(shortest))
		ereport(NOTICE,
				errmsg("runs of different durations are pooled: from %.15g ms to %.15g ms", shortest, longest),
				errhint("Fairness and the longest wait depend on the duration."));
	foreach_ptr (List, alike, GroupItems(unjudged, CompareReasons, 0))
		ereport(NOTICE, errmsg("no verdict on %s: %s", LabelsText(alike), WhyNoVerdict(linitial(alike))));
}

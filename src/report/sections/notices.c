/*-------------------------------------------------------------------------
 *
 * notices.c
 *	  The notices that spinstress_summary() raises beside its rows.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/findings.h"
#include "report/model/strings.h"
#include "report/model/verdicts.h"
#include "report/render/words.h"
#include "report/sections/notices.h"
#include "report/sections/phrases.h"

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

/* Raise an error if a label is given that none of the summaries has. */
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

static void
NoticeFewRounds(const List *summaries, double alpha)
{
	const Summary *fewest = NULL; /* of those with too few pairs for an interval */
	int verdicts = 0;

	foreach_ptr (Summary, summary, summaries)
	{
		if (summary->test.verdict == VERDICT_NONE)
			continue;
		verdicts++;
		if (isnan(summary->test.low) &&
			(fewest == NULL || summary->test.pairs < fewest->test.pairs))
			fewest = summary;
	}
	if (fewest)
		ereport(NOTICE,
				errmsg("too few rounds for %s at alpha %g: it takes %d, not %d",
					   verdicts == 1 ? "a verdict" : Counted(verdicts, "verdict"), alpha,
					   FewestRounds(fewest->risk), fewest->test.pairs));
}

static void
NoticeNegligible(const List *summaries)
{
	List *negligible = NIL;

	foreach_ptr (Summary, summary, summaries)
		if (summary->negligible)
			negligible = lappend(negligible, summary);
	if (negligible)
		ereport(NOTICE,
				errmsg("with one worker, %s differs from the baseline by only a few CPU cycles, which is negligible", LabelsText(negligible)),
				errhint("When a loop takes the lock back to back, such a difference comes from the CPU's pipeline and not from the lock. Believe it only if it remains with think=20ns."));
}

static void
NoticeDurations(const List *summaries)
{
	double shortest = NAN;
	double longest = NAN;

	foreach_ptr (Summary, summary, summaries)
		if (summary->shortest_ms < summary->longest_ms)
		{
			shortest = fmin(shortest, summary->shortest_ms);
			longest = fmax(longest, summary->longest_ms);
		}
	if (!isnan(shortest))
		ereport(NOTICE,
				errmsg("runs of different durations are pooled: from %.15g ms to %.15g ms", shortest, longest),
				errhint("Fairness and the longest wait depend on the duration."));
}

static int
CompareReasons(const void *one, const void *other, int by)
{
	const Summary *a = one;
	const Summary *b = other;

	if (WhyUnjudged(a) != WhyUnjudged(b))
		return (int) WhyUnjudged(a) - (int) WhyUnjudged(b);
	return WhyUnjudged(a) == UNJUDGED_UNMEASURABLE ? strcmp(a->unmeasurable, b->unmeasurable) : 0;
}

static void
NoticeUnjudged(const List *summaries)
{
	List *unjudged = NIL;

	foreach_ptr (Summary, summary, summaries)
		if (WhyUnjudged(summary) != NOT_UNJUDGED)
			unjudged = lappend(unjudged, summary);
	foreach_ptr (List, alike, GroupItems(unjudged, CompareReasons, 0))
	{
		const Summary *first = linitial(alike);

		ereport(NOTICE, errmsg("no verdict on %s: %s", LabelsText(alike), UnjudgedText(WhyUnjudged(first), first)));
	}
}

/* Raise a notice for each thing that bears on the verdicts of some summaries. */
void
RaiseNotices(const List *summaries, const List *kinds, double alpha)
{
	NoticeFewRounds(summaries, alpha);
	foreach_ptr (WarningKind, kind, kinds)
		NoticeWarning(summaries, kind);
	NoticeNegligible(summaries);
	NoticeDurations(summaries);
	NoticeUnjudged(summaries);
}

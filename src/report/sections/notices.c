/*-------------------------------------------------------------------------
 *
 * notices.c
 *	  The notices that spinstress_summary() raises beside its rows.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/costs.h"
#include "report/model/findings.h"
#include "report/model/names.h"
#include "report/model/strings.h"
#include "report/model/verdicts.h"
#include "report/render/words.h"
#include "report/sections/costs.h"
#include "report/sections/notices.h"
#include "report/sections/phrases.h"

/* The most labels or cases in one notice, and the most candidates that get notices on costs. */
#define MAX_LABELS 10

/* A longer workload is cut. */
#define WORKLOAD_WIDTH 80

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
	int warned = 0;
	int runs = 0;

	foreach_ptr (Summary, summary, summaries)
		if (summary->first.baseline && (summary->doubts & kind->bit))
		{
			weakened = lappend(weakened, summary);
			warned += CountWarned(summary->runs, kind->bit);
			runs += list_length(summary->runs);
		}
	if (weakened)
		ereport(NOTICE,
				errmsg("%s, in %d of %s of %s", kind->name, warned, Counted(runs, "run"), LabelsText(weakened)),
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

static char *
LabelOf(const Summary *summary)
{
	return Cleaned(summary->first.label, CANDIDATE_WIDTH);
}

/* Name a summary's case, as in "2 workers", with its workload if that is needed. */
static char *
CaseOf(const Summary *summary, bool with_workload)
{
	const Trial *run = &summary->first;
	char *workers = Counted(run->workers, WorkerNoun(run->kind != TRIAL_MICROBENCHMARK));

	if (with_workload)
		return psprintf("%s, workload \"%s\"", workers, Cleaned(run->workload, WORKLOAD_WIDTH));
	return workers;
}

/* Give the figures of the material costs, each with its worst case. */
static char *
CostsDetail(const Costs *costs, bool with_workload)
{
	List *texts = NIL;

	for (CostKind kind = 0; kind < COST_KINDS; kind++)
	{
		const WorstCost *cost = &costs->worst[kind];

		if (cost->material)
			texts = lappend(texts, CostText(kind, cost, CaseOf(cost->where, with_workload)));
	}
	return Capitalized(Joined(texts, "; "));
}

/* Tell of the costs of one candidate, and of those that the baseline has where it is faster. */
static void
NoticeCostsOfCandidate(const List *summaries, const Costs *own, const Costs *baselines,
					   bool with_workload)
{
	const Summary *first = linitial(summaries);
	bool several_cases = list_length(summaries) > 1;

	if (HasMaterialCost(own))
		ereport(NOTICE,
				errmsg("compared with the baseline, %s %s", LabelOf(first), MaterialCostsText(own, several_cases)),
				errdetail("%s.", CostsDetail(own, with_workload)));
	if (HasMaterialCost(baselines))
		ereport(NOTICE,
				errmsg("where the baseline is faster than %s, it %s", LabelOf(first), MaterialCostsText(baselines, several_cases)),
				errdetail("%s.", CostsDetail(baselines, with_workload)));
}

static void
NoticeCosts(const List *summaries, bool with_workload)
{
	List *untold = NIL;
	int told = 0;

	foreach_ptr (List, alike, GroupTrials(summaries, KEYS_OF_CANDIDATE))
	{
		Costs own = FindCostsInSummaries(alike);
		Costs baselines = FindBaselinesCosts(alike);

		if (!HasMaterialCost(&own) && !HasMaterialCost(&baselines))
			continue;
		if (told++ < MAX_LABELS)
			NoticeCostsOfCandidate(alike, &own, &baselines, with_workload);
		else
			untold = lappend(untold, linitial(alike));
	}
	if (untold)
		ereport(NOTICE,
				errmsg("there are also costs in the comparisons with %s", LabelsText(untold)),
				errhint("Summarise fewer candidates at a time to see them."));
}

/* Tell of the cases that the candidates, or else the baseline, won while one worker ran alone. */
static void
NoticeWinsAlone(const List *summaries, Verdict verdict, bool with_workload)
{
	List *winners = NIL;
	List *cases = NIL;

	foreach_ptr (Summary, summary, summaries)
	{
		if (summary->test.verdict != verdict || !WonAlone(summary))
			continue;
		winners = lappend(winners, unconstify(Summary *, WinnerOf(summary)));
		AddText(cases, "%s (%s)", LabelOf(summary), CaseOf(summary, with_workload));
	}
	if (winners == NIL)
		return;

	ereport(NOTICE,
			errmsg("%s%s won while one worker ran alone for most of the time", verdict == VERDICT_SLOWER ? "the baseline " : "", LabelsText(winners)),
			errdetail("This applies to the verdict on %s. One worker took the lock again and again without contention, while the others slept or waited.", Enumerated(cases, MAX_LABELS)),
			errhint("Use a longer think time, so that a waiter can get in, and compare the waits with latency=on."));
}

/* Raise notices on what the verdicts leave out: their costs, and how they were won. */
void
RaiseCostNotices(const List *summaries)
{
	bool with_workload = list_length(GroupTrials(summaries, KEY_WORKLOAD)) > 1;

	NoticeCosts(summaries, with_workload);
	NoticeWinsAlone(summaries, VERDICT_FASTER, with_workload);
	NoticeWinsAlone(summaries, VERDICT_SLOWER, with_workload);
}

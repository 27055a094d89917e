/*-------------------------------------------------------------------------
 *
 * summary.c
 *	  Groups trials by case and candidate, and judges each group against its baseline.
 *
 * The microbenchmark's runs are judged by their median, and those of pgbench by their totals.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/float.h"
#include "utils/memutils.h"

#include "port/clock.h"
#include "shared/median.h"
#include "stats/evidence.h"
#include "stats/summary.h"

/* With one worker and no think time, a smaller difference comes from the CPU's pipeline. */
#define NEGLIGIBLE_NS 4

/* Longest waits vary much from run to run, so they have a wide margin. */
#define WAIT_MARGIN 0.1

/* No two runs differ by this much, and the sign test could overflow on made-up rows that do. */
#define WILDEST_RATIO 1e100

/* Do a run and the baseline's run in its round both have a result? */
static bool
IsPaired(const Trial *run)
{
	if (run->partner == NULL)
		return false;
	if (run->kind == TRIAL_MICROBENCHMARK)
		return !isnan(run->ns_per_op) && !isnan(run->partner->ns_per_op);
	return !isnan(PgbenchTime(run)) && !isnan(PgbenchTime(run->partner));
}

static bool
HasPairs(const Summary *summary)
{
	foreach_ptr (Trial, run, summary->runs)
		if (IsPaired(run))
			return true;
	return false;
}

static RunTotal
TotalOfTrial(const Trial *run)
{
	double ns = PgbenchTime(run) * NS_PER_MSEC;

	return (RunTotal){fmax(ns / run->ns_per_op, 0), ns};
}

static void
JudgePgbench(Summary *summary, double margin)
{
	Totals totals = {0};

	foreach_ptr (Trial, run, summary->runs)
		if (IsPaired(run))
			AddToTotals(&totals, TotalOfTrial(run->partner), TotalOfTrial(run));
	summary->fewest_pairs = FewestPairsLike(&totals, summary->risk);
	summary->test = JudgeTotals(&totals, margin, summary->risk, summary->fewest_pairs);
	summary->pairs_lacking = TotalPairsLacking(&totals, margin, summary->risk);
}

static void
JudgeMicrobenchmark(Summary *summary, double margin)
{
	double *ratios = palloc(list_length(summary->runs) * sizeof(double));
	double *steps = palloc(list_length(summary->runs) * sizeof(double));
	Evidence evidence = {0};
	int pairs = 0;
	int known = 0;
	double step;

	foreach_ptr (Trial, run, summary->runs)
		if (IsPaired(run))
		{
			ratios[pairs++] = float8_div(run->partner->ns_per_op, run->ns_per_op);
			steps[known] = ResolutionStep(run->acquisitions, run->partner->acquisitions);
			known += !isnan(steps[known]);
		}
	step = known > 0 ? Median(steps, known) : 0;

	for (int i = 0; i < pairs; i++)
		AddRatio(&evidence, ratios[i], step, margin);
	summary->test =
		AllowForResolution(SignTest(ratios, pairs, margin, summary->risk), step, margin);
	summary->fewest_pairs = FewestRounds(summary->risk);
	summary->pairs_lacking = PairsLacking(&evidence, summary->risk);
}

static double
LongestWaitOf(const Trial *run)
{
	return run->wait_max;
}

static double
UnfairnessOf(const Trial *run)
{
	return 1 / run->fairness;
}

/*
 * Make the sign test on another figure than the time, of which less is better too.  Pairs in which
 * either run lacks the figure are left out.
 */
static Verdict
JudgeFigure(const Summary *summary, double (*figure)(const Trial *run), double margin)
{
	double *ratios = palloc(list_length(summary->runs) * sizeof(double));
	int pairs = 0;

	foreach_ptr (Trial, run, summary->runs)
	{
		double ratio;

		if (!IsPaired(run) || !(figure(run) > 0))
			continue;
		ratio = figure(run->partner) / figure(run);
		if (ratio > 1 / WILDEST_RATIO && ratio < WILDEST_RATIO)
			ratios[pairs++] = ratio;
	}
	return pairs > 0 ? SignTest(ratios, pairs, margin, summary->risk).verdict : VERDICT_NONE;
}

/* Judge a candidate against its baseline. */
static void
JudgePairs(Summary *summary, double margin)
{
	if (summary->first.kind == TRIAL_MICROBENCHMARK)
		JudgeMicrobenchmark(summary, margin);
	else
		JudgePgbench(summary, margin);
	summary->cpu_verdict = JudgeFigure(summary, CpuPerOperation, 0);
	summary->wait_verdict = JudgeFigure(summary, LongestWaitOf, WAIT_MARGIN);
	summary->fairness_verdict = JudgeFigure(summary, UnfairnessOf, 0);
}

/* Point the summaries of one case to that of their baseline. */
static void
LinkToBaseline(const List *summaries)
{
	const Summary *base = NULL;

	foreach_ptr (Summary, summary, summaries)
		if (summary->is_baseline && base == NULL)
			base = summary;
	foreach_ptr (Summary, summary, summaries)
		summary->base = summary->is_baseline ? summary : base;
}

/*
 * If one run of a workload on a machine could not be measured, give its reason to all their
 * summaries.
 */
static void
ShareUnmeasurable(const List *summaries)
{
	const char *unmeasurable = NULL;

	foreach_ptr (Summary, summary, summaries)
		foreach_ptr (Trial, run, summary->runs)
			if (unmeasurable == NULL)
				unmeasurable = run->unmeasurable;
	foreach_ptr (Summary, summary, summaries)
		summary->unmeasurable = unmeasurable;
}

/*
 * Describe and judge some summaries whose verdicts share alpha.  The checks share an alpha of their
 * own, since a loss in any one is reported.  But the finalist of a search has to pass all of them,
 * so there more checks only lower the risk, and each gets the whole of alpha.
 */
static void
JudgeSummaries(const List *summaries, const Trials *trials, double margin, double alpha)
{
	MemoryContext summary_context =
		AllocSetContextCreate(CurrentMemoryContext, "spinstress summary", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(summary_context);
	int verdicts = 0;
	int checks = 0;

	foreach_ptr (Summary, summary, summaries)
	{
		verdicts += HasPairs(summary) && !summary->first.is_check;
		checks += HasPairs(summary) && summary->first.is_check && !trials->of_search;
	}
	foreach_ptr (Summary, summary, summaries)
	{
		DescribeRuns(summary, trials->kinds);
		summary->risk = alpha / Max(summary->first.is_check ? checks : verdicts, 1);
		if (HasPairs(summary) && summary->unmeasurable == NULL)
			JudgePairs(summary, margin);
		MemoryContextReset(summary_context);
	}
	MemoryContextSwitchTo(caller_context);
	MemoryContextDelete(summary_context);
}

/*
 * Mark one candidate's differences of a few cycles as negligible, unless it gets the same verdict
 * under a workload with some think time.
 */
static void
MarkNegligible(const List *summaries)
{
	bool with_think_time[VERDICT_KINDS] = {0};

	foreach_ptr (Summary, summary, summaries)
		if (summary->first.workers == 1 && summary->first.thinks)
			with_think_time[summary->test.verdict] = true;

	foreach_ptr (Summary, summary, summaries)
	{
		Verdict verdict = summary->test.verdict;
		double difference_ns = summary->median * fabs(summary->test.speedup - 1);

		if (summary->first.workers == 1 && (verdict == VERDICT_FASTER || verdict == VERDICT_SLOWER))
			summary->negligible = difference_ns < NEGLIGIBLE_NS && !with_think_time[verdict];
	}
}

/*
 * Return a Summary for each candidate in each case, ordered by case and then by candidate.  The
 * baseline is the candidate with this label, or candidate 1 if the label is NULL.  All verdicts
 * share alpha, or with "by_machine" those of each machine do.
 */
List *
Summarise(Trials trials, const char *baseline_label, double margin, double alpha, bool by_machine)
{
	int keys = KEYS_OF_CASE | KEY_CANDIDATE | KEY_LABEL | KEY_STRATEGY | KEY_MACHINE;
	List *summaries = NIL;

	foreach_ptr (List, runs, GroupTrials(PairTrials(trials.runs, baseline_label), keys))
	{
		const Trial *first = linitial(runs);
		Summary *summary = palloc(sizeof(Summary));

		*summary = (Summary){*first, runs, .test = NO_JUDGEMENT};
		foreach_ptr (Trial, run, runs)
			summary->is_baseline |= run->baseline && run->baseline->candidate == run->candidate;
		summaries = lappend(summaries, summary);
	}

	foreach_ptr (List, alike, GroupTrials(summaries, KEYS_OF_CASE))
		LinkToBaseline(alike);
	foreach_ptr (List, alike, GroupTrials(summaries, KEY_HOST | KEY_WORKLOAD))
		ShareUnmeasurable(alike);
	foreach_ptr (List, alike, GroupTrials(summaries, by_machine ? KEY_HOST : 0))
		JudgeSummaries(alike, &trials, margin, alpha);
	foreach_ptr (List, alike, GroupTrials(summaries, KEYS_OF_CANDIDATE))
		MarkNegligible(alike);
	return summaries;
}

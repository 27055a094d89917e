/*-------------------------------------------------------------------------
 *
 * gather.c
 *	  Has some trials judged, and sorts the results by machine, batch and candidate.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/figures.h"
#include "report/model/findings.h"
#include "report/model/gather.h"
#include "report/model/machines.h"
#include "report/model/names.h"
#include "report/model/option_text.h"
#include "report/model/ranking.h"
#include "report/model/record.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/model/verdicts.h"
#include "report/model/waits.h"

/* Looking things up by name takes time in proportion to their number. */
#define MAX_NAMES 2000
#define MAX_RESULTS 20000

/* Add a copy of something to a list that may grow only so long, and return the copy. */
static void *
AddCopy(List **list, const void *item, size_t size, int most, const char *what)
{
	if (list_length(*list) == most)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a report cannot have over %d %s", most, what),
				errhint("Report on a part of the trials, or use spinstress_summary()."));
	*list = lappend(*list, memcpy(palloc(size), item, size));
	return llast(*list);
}

/*
 * Order results by their machines.  Within one machine, pgbench comes before the microbenchmark,
 * and shorter workloads come first.
 */
static int
CompareForReport(const void *one, const void *other, int by)
{
	const CaseResult *a = one;
	const CaseResult *b = other;
	const Trial *x = &a->summary.first;
	const Trial *y = &b->summary.first;

	ORDER_BY(BY_MACHINE, a->machine->number - b->machine->number);
	ORDER_BY(BY_MACHINE, CompareTrials(x, y, KEY_HOST));
	ORDER_BY(BY_BATCH, x->is_check - y->is_check);
	ORDER_BY(BY_BATCH, (x->kind == TRIAL_MICROBENCHMARK) - (y->kind == TRIAL_MICROBENCHMARK));
	ORDER_BY(BY_BATCH, (int) strlen(x->workload) - (int) strlen(y->workload));
	ORDER_BY(BY_WORKERS, CompareTrials(x, y, KEYS_OF_CASE));
	ORDER_BY(BY_CANDIDATE, b->summary.is_baseline - a->summary.is_baseline);
	return 0;
}

/* Make a Machine, whose number is for now the place that the record gives it. */
static Machine *
AddMachine(List **machines, const Json *record, const char *key)
{
	double place = NumberOf(Member(record, "places"), key);
	Machine new = {.number = (int) fmin(fmax(place, 0), MAX_NAMES), .key = key};

	return AddCopy(machines, &new, sizeof(new), MAX_NAMES, "machines");
}

/* Make a CaseResult of each summary, with its Machine, and put both in order. */
static void
MakeResults(Findings *findings, const List *summaries)
{
	List *machines = NIL;
	List *results = NIL;
	List *sorted;

	foreach_ptr (List, alike, GroupTrials(summaries, KEY_HOST))
	{
		Machine *machine = AddMachine(&machines, findings->record, HostOf(linitial(alike)));

		foreach_ptr (Summary, summary, alike)
		{
			CaseResult new = {.summary = *summary,
							  .machine = machine,
							  .workers = (int) summary->first.workers,
							  .test = summary->test};

			(void) AddCopy(&results, &new, sizeof(new), MAX_RESULTS, "rows of the summary");
		}
	}

	sorted = GroupItems(results, CompareForReport, BY_CASE | BY_CANDIDATE);
	findings->results = JoinGroups(sorted, 0, MAX_RESULTS);
	foreach_ptr (CaseResult, result, findings->results)
		findings->machines = list_append_unique_ptr(findings->machines, result->machine);
	foreach_ptr (Machine, machine, findings->machines)
		machine->number = foreach_current_index(machine) + 1;
}

/*
 * Find or add a run's batch.  Each machine has its own loops_per_us, so workloads that differ
 * only in that are the same.
 */
static PooledBatch *
FindBatch(Findings *findings, const Trial *run)
{
	PooledBatch new = {list_length(findings->batches) + 1,
					   .workload = Printable(run->workload, false), .run = run,
					   .under_pgbench = run->kind != TRIAL_MICROBENCHMARK};

	if (list_length(findings->machines) > 1)
		new.workload = WithoutOption(new.workload, "loops_per_us");
	foreach_ptr (PooledBatch, batch, findings->batches)
		if (strcmp(batch->workload, new.workload) == 0 &&
			CompareTrials(batch->run, run, KEY_BASELINE) == 0)
			return batch;
	return AddCopy(&findings->batches, &new, sizeof(new), MAX_NAMES, "workloads");
}

/* Find or add a run's candidate.  "twin" says that another in its case has the same label. */
static Candidate *
FindCandidate(Findings *findings, const Trial *run, bool twin)
{
	Candidate new = {list_length(findings->candidates) + 1, .key = run->label,
					 .ordinal = twin ? (int) fmax(run->candidate, 0) : 0};

	CHECK_FOR_INTERRUPTS();
	foreach_ptr (Candidate, candidate, findings->candidates)
		if (candidate->ordinal == new.ordinal && strcmp(candidate->key, new.key) == 0)
			return candidate;

	if (strcmp(run->label, run->strategy) == 0)
		new.preset = PresetNamed(run->label);
	return AddCopy(&findings->candidates, &new, sizeof(new), MAX_NAMES, "labels");
}

/*
 * Give the results of one case their batch, their candidates and their baseline.  The baseline
 * is the first of them.
 */
static void
LinkCase(Findings *findings, const List *results)
{
	PooledBatch *batch = FindBatch(findings, linitial(results));
	CaseResult *base = FirstResult(results)->summary.is_baseline ? FirstResult(results) : NULL;
	List *twins = NIL;

	foreach_ptr (List, alike, GroupTrials(results, KEY_LABEL))
		if (list_length(alike) > 1)
			twins = list_concat(twins, alike);
	foreach_ptr (CaseResult, result, results)
	{
		result->batch = batch;
		result->candidate =
			FindCandidate(findings, &result->summary.first, list_member_ptr(twins, result));
		result->base = result->summary.is_baseline ? result : base;
		if (result->base != result && batch->run->is_check)
			result->candidate->checks = lappend(result->candidate->checks, result);
		else if (result->base != result)
			result->candidate->results = lappend(result->candidate->results, result);
	}
	batch->results = list_concat(batch->results, results);
	if (base)
		batch->baseline = base->candidate;
	if (base && !batch->run->is_check)
		findings->cases++;
}

/* Mark the finalists that no case shows to be faster or slower than the recommended one. */
static void
FindTies(Findings *findings, Trials trials)
{
	List *summaries =
		Summarise(trials, findings->recommended->key, DEFAULT_MARGIN, DEFAULT_ALPHA, true);

	foreach_ptr (List, alike, GroupTrials(summaries, KEY_LABEL))
	{
		const Summary *first = linitial(alike);
		bool tied = true;

		foreach_ptr (Summary, summary, alike)
			tied &= summary->test.verdict == VERDICT_EQUIVALENT ||
					summary->test.verdict == VERDICT_INCONCLUSIVE;
		foreach_ptr (Candidate, candidate, findings->candidates)
			if (tied && strcmp(candidate->key, first->first.label) == 0)
				candidate->tied = true;
	}
}

/* Work out all that a report says of some trials.  The record may be NULL. */
Findings *
GatherFindings(Trials trials, const Json *record, bool tuning)
{
	Findings *findings = palloc(sizeof(Findings));
	List *all = list_copy(trials.runs);
	double reported = fmin(NumberOf(record, "reported_runs"), list_length(all));

	*findings = (Findings){record, ItemsOf(record, "sources"), trials.kinds, .tuning = tuning};
	if (findings->sources == NIL)
		findings->sources = list_make1(unconstify(Json *, record));
	trials.of_search = tuning;
	trials.runs = list_truncate(trials.runs, (int) fmax(reported, 0));
	if (trials.runs == NIL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are no trials to report on"),
				errhint("Call spinstress_report() without an argument to run the standard suite."));

	MakeResults(findings, Summarise(trials, NULL, DEFAULT_MARGIN, DEFAULT_ALPHA, true));
	foreach_ptr (List, results, GroupItems(findings->results, CompareForReport, BY_CASE))
		LinkCase(findings, results);
	DescribeMachines(findings);
	GiveNames(findings);
	WeighVerdicts(findings);
	ReadFigures(findings, all);
	findings->hardly_waits = HardlyWaits(findings);
	RankCandidates(findings);
	if (findings->recommended)
		FindTies(findings, trials);
	return findings;
}

/*-------------------------------------------------------------------------
 *
 * findings.c
 *	  Has some trials judged, and sorts their results by machine, batch and candidate.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/report.h"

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

/* Order results by their machines' places.  Within one, pgbench and the simplest workloads come
 * first. */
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

/* Make a CaseResult of each summary, with its Machine, and put both in order. */
static void
MakeResults(Findings *findings, const List *summaries)
{
	List *machines = NIL;
	List *results = NIL;

	foreach_ptr (List, alike, GroupTrials(summaries, KEY_HOST))
	{
		const char *key = HostOf(linitial(alike));
		double place = fmin(fmax(NumberOf(Member(findings->record, "places"), key), 0), MAX_NAMES);
		Machine *machine = AddCopy(&machines, &(Machine){(int) place, .key = key}, sizeof(Machine),
								   MAX_NAMES, "machines");

		foreach_ptr (Summary, own, alike)
			(void) AddCopy(&results,
						   &(CaseResult){*own, machine, .workers = (int) own->first.workers,
										 .test = own->test},
						   sizeof(CaseResult), MAX_RESULTS, "rows of the summary");
	}

	findings->results =
		JoinGroups(GroupItems(results, CompareForReport, BY_CASE | BY_CANDIDATE), 0, MAX_RESULTS);
	foreach_ptr (CaseResult, result, findings->results)
		findings->machines = list_append_unique_ptr(findings->machines, result->machine);
	foreach_ptr (Machine, machine, findings->machines)
		machine->number = foreach_current_index(machine) + 1;
}

/* Find or add a run's batch.  Machines differ in loops_per_us, so that alone does not part theirs.
 */
static PooledBatch *
FindBatch(Findings *findings, const Trial *run)
{
	PooledBatch new = {list_length(findings->batches) + 1,
					   .workload = Printable(run->workload, false), .run = run,
					   .under_pgbench = run->kind != TRIAL_MICROBENCHMARK};

	if (list_length(findings->machines) > 1)
		new.workload = WithoutOption(new.workload, "loops_per_us=");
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

	/* Options may undo what a preset's phrase says. */
	if (strcmp(run->label, run->strategy) == 0 && PresetNamed(run->label))
		new.phrase = PresetNamed(run->label)->phrase;
	return AddCopy(&findings->candidates, &new, sizeof(new), MAX_NAMES, "labels");
}

/* Give the results of one case their batch, their candidates and their baseline, which comes first.
 */
static void
LinkCase(Findings *findings, const List *results)
{
	PooledBatch *batch = FindBatch(findings, linitial(results));
	CaseResult *base = FirstResult(results)->summary.is_baseline ? FirstResult(results) : NULL;
	List *twins = NIL;

	foreach_ptr (List, alike, GroupTrials(results, KEY_LABEL))
		twins = list_length(alike) > 1 ? list_concat(twins, alike) : twins;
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
	batch->baseline = base ? base->candidate : batch->baseline;
	findings->cases += base != NULL && !batch->run->is_check;
}

/* Mark the finalists that no case shows to be faster or slower than the recommended one. */
static void
FindTies(Findings *findings, Trials trials)
{
	List *results =
		Summarise(trials, findings->recommended->key, DEFAULT_MARGIN, DEFAULT_ALPHA, true);

	foreach_ptr (List, alike, GroupTrials(results, KEY_LABEL))
	{
		bool tied = true;

		foreach_ptr (Summary, result, alike)
			tied &= result->test.verdict == VERDICT_EQUIVALENT ||
					result->test.verdict == VERDICT_INCONCLUSIVE;
		foreach_ptr (Candidate, candidate, findings->candidates)
			candidate->tied |=
				tied && strcmp(candidate->key, ((Trial *) linitial(alike))->label) == 0;
	}
}

/* Work out all that a report says of some trials.  The record may be NULL. */
Findings *
GatherFindings(Trials trials, const Json *record, bool tuning)
{
	Findings *findings = palloc(sizeof(Findings));
	List *all = list_copy(trials.runs);

	*findings = (Findings){record, ItemsOf(record, "sources"), trials.kinds, .tuning = tuning};
	if (findings->sources == NIL)
		findings->sources = list_make1(unconstify(Json *, record));
	trials.runs = list_truncate(
		trials.runs, (int) fmax(fmin(NumberOf(record, "reported_runs"), list_length(all)), 0));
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
	findings->hardly_waits_for = HardlyWaitsFor(findings);
	RankCandidates(findings);
	if (findings->recommended)
		FindTies(findings, trials);
	return findings;
}

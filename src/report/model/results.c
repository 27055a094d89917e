/*-------------------------------------------------------------------------
 *
 * results.c
 *	  Ordering, picking and counting the results of a report.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/findings.h"
#include "report/model/results.h"

/* Compare two results by some of the BY_ flags. */
int
CompareResults(const void *one, const void *other, int by)
{
	const CaseResult *a = one;
	const CaseResult *b = other;

	CHECK_FOR_INTERRUPTS();
	ORDER_BY(BY_CANDIDATE, a->candidate->rank - b->candidate->rank);
	ORDER_BY(BY_MACHINE, a->machine->number - b->machine->number);
	ORDER_BY(BY_BATCH, a->batch->number - b->batch->number);
	ORDER_BY(BY_LOAD, a->per_cpu - b->per_cpu);
	ORDER_BY(a->per_cpu > 0 ? BY_WORKERS : BY_WORKERS | BY_LOAD, CompareTrials(a, b, KEY_WORKERS));
	return 0;
}

/* Return the BY_ flags in which some results differ. */
int
Differences(const List *results)
{
	int differences = 0;

	foreach_ptr (CaseResult, result, results)
		for (int by = BY_CANDIDATE; by <= BY_LOAD; by <<= 1)
			if (CompareResults(result, linitial(results), by) != 0)
				differences |= by;
	return differences;
}

/* Return the first of some results that is like this one; NULL if none is. */
CaseResult *
FindResult(const List *results, const CaseResult *like, int by)
{
	foreach_ptr (CaseResult, result, results)
		if (CompareResults(result, like, by) == 0)
			return result;
	return NULL;
}

/* Return the result with the highest speedup, or with the lowest. */
CaseResult *
FindExtreme(const List *results, bool highest)
{
	CaseResult *extreme = linitial(results);

	foreach_ptr (CaseResult, result, results)
		if (highest ? result->test.speedup > extreme->test.speedup :
					  result->test.speedup < extreme->test.speedup)
			extreme = result;
	return extreme;
}

/* List those that have a verdict. */
List *
JudgedResults(const List *results)
{
	List *judged = NIL;

	foreach_ptr (CaseResult, result, results)
		if (result->test.verdict != VERDICT_NONE)
			judged = lappend(judged, result);
	return judged;
}

/* List those under pgbench, without the checks. */
List *
PgbenchResults(const List *results)
{
	List *real = NIL;

	foreach_ptr (CaseResult, result, results)
		if (result->batch->under_pgbench && !result->summary.first.is_check)
			real = lappend(real, result);
	return real;
}

/*
 * List the results that a conclusion rests on.  The microbenchmark does not predict a server, so
 * these are the results under pgbench if any of them has a verdict, and otherwise all.
 */
List *
DecisiveResults(List *results)
{
	List *real = PgbenchResults(results);

	return JudgedResults(real) ? real : results;
}

/* Return the verdict, or VERDICT_NONE if the difference is negligible. */
Verdict
EffectiveVerdict(const CaseResult *result)
{
	return result->summary.negligible ? VERDICT_NONE : result->test.verdict;
}

static CaseResult *
Slower(CaseResult *so_far, CaseResult *result)
{
	return so_far == NULL || result->test.speedup < so_far->test.speedup ? result : so_far;
}

Standings
CountVerdicts(const List *results)
{
	Standings standings = {0};

	foreach_ptr (CaseResult, result, results)
	{
		Verdict verdict = EffectiveVerdict(result);

		standings.counts[verdict]++;
		standings.judged += result->test.verdict != VERDICT_NONE;
		standings.unjudged += result->unjudged != NOT_UNJUDGED;
		if (verdict == VERDICT_FASTER &&
			(standings.best == NULL || result->test.speedup > standings.best->test.speedup))
			standings.best = result;
		if (verdict == VERDICT_SLOWER)
			standings.worst = Slower(standings.worst, result);
		if (verdict == VERDICT_INCONCLUSIVE)
			standings.riskiest = Slower(standings.riskiest, result);
		if (result->summary.negligible)
			standings.negligible = Slower(standings.negligible, result);
	}
	return standings;
}

/* Return the baseline if all batches that have one have the same; otherwise NULL. */
Candidate *
CommonBaseline(const Findings *findings)
{
	List *baselines = NIL;

	foreach_ptr (PooledBatch, batch, findings->batches)
		if (batch->baseline)
			baselines = list_append_unique_ptr(baselines, batch->baseline);
	return list_length(baselines) == 1 ? linitial(baselines) : NULL;
}

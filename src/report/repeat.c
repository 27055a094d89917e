/*-------------------------------------------------------------------------
 *
 * repeat.c
 *	  The SQL that repeats some trials.
 *
 * It may be wrapped at any space, because the texts in it are strategies and
 * workloads, in which all white space is alike.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "experiment/defaults.h"
#include "report/report.h"
#include "report/verdicts.h"
#include "report/words.h"
#include "shared/texts.h"

/* Launching the runs, and the verdicts that stay open, take time too. */
#define TIME_LIMIT_FACTOR 2

/* A study's strategies as constants, in order; NIL if SQL could not make its runs. */
static List *
ListStrategies(const Study *study)
{
	List *strategies = NIL;
	ListCell *each;

	foreach (each, study->cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->base == NULL || isnan(cell->shortest_ms) || StrategyGist(cell->strategy) == NULL ||
			strcmp(cell->machine ? cell->machine : "", cell->site->home) != 0)
			return NIL;
		if (cell->workers == ((StudyCell *) linitial(study->cells))->workers)
			strategies = lappend(strategies, quote_literal_cstr(cell->strategy));
	}
	return strategies;
}

/* A call with the workload "w".  Rows do not say how they were stopped, but unequal rounds were not fixed. */
static char *
CallText(const Study *study, double seconds)
{
	const StudyCell *first = linitial(study->cells);
	List *strategies = ListStrategies(study);
	List *counts = ListCounts(study->cells);
	List *numbers = NIL;
	bool fixed = true;
	ListCell *each;

	if (strategies == NIL)
		return NULL;
	foreach (each, counts)
		numbers = lappend(numbers, psprintf("%d", lfirst_int(each)));
	foreach (each, study->cells)
		fixed &= ((StudyCell *) lfirst(each))->rounds == first->rounds &&
				 ((StudyCell *) lfirst(each))->shortest_ms == first->shortest_ms;

	return psprintf("spinstress_%s(ARRAY[%s], ARRAY[%s], w, %s%s)", fixed ? "trials" : "settle",
					Joined(numbers, ", "), Joined(strategies, ", "),
					fixed ? psprintf("'%.10gms', %d", first->shortest_ms, first->rounds) :
							psprintf("'%.0fs'", fmin(ceil(TIME_LIMIT_FACTOR * seconds), 3600)),
					first->seed ? psprintf(", seed => %s", first->seed) : "");
}

static bool
IsStandardSuite(const Findings *findings)
{
	List *defaults = DefaultStrategies();
	List *strategies = NIL;
	int number = 0;
	ListCell *each;

	foreach (each, defaults)
		strategies = lappend(strategies, quote_literal_cstr(lfirst(each)));
	foreach (each, findings->studies)
	{
		const Study *study = lfirst(each);

		if (StandardWorkloads[number].name == NULL || strcmp(study->workload, StandardWorkloads[number++].text) != 0 ||
			strcmp(Joined(ListStrategies(study), ","), Joined(strategies, ",")) != 0)
			return false;
	}
	return StandardWorkloads[number].name == NULL;
}

/* A query that ends in a call of this function.  NULL if there is none, as with several builds. */
char *
RepeatSql(const Findings *findings, const char *function)
{
	List *calls = NIL;
	List *parts = NIL;
	double seconds = 1;
	ListCell *call;
	ListCell *each;

	if (IsStandardSuite(findings))
		return pstrdup("SELECT spinstress_report();");

	foreach (each, findings->cells)
		seconds += fmax(((StudyCell *) lfirst(each))->seconds, 0) / list_length(findings->studies);

	/* The first machine's runs stand for all. */
	foreach (each, findings->studies)
	{
		Study study = *(Study *) lfirst(each);
		int own = 0;

		while (own < list_length(study.cells) &&
			   ((StudyCell *) list_nth(study.cells, own))->site == ((StudyCell *) linitial(study.cells))->site)
			own++;
		study.cells = list_truncate(list_copy(study.cells), own);
		calls = lappend(calls, CallText(&study, seconds));
		if (llast(calls) == NULL)
			return NULL;
	}

	/* Studies that differ in their workload alone share a call. */
	foreach (call, calls)
	{
		List *workloads = NIL;

		foreach (each, calls)
			if (strcmp(lfirst(each), lfirst(call)) == 0)
				workloads = lappend(workloads, quote_literal_cstr(((Study *) list_nth(findings->studies, foreach_current_index(each)))->workload));
		parts = AppendNewText(parts, psprintf("SELECT t FROM unnest(ARRAY[%s]) w, %s t", Joined(workloads, ", "), (char *) lfirst(call)));
	}
	return psprintf("SELECT %s(ARRAY(%s));", function, Joined(parts, " UNION ALL "));
}

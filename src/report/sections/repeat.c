/*-------------------------------------------------------------------------
 *
 * repeat.c
 *	  The SQL that repeats some trials.
 *
 * It may be wrapped at any space, because the texts in it are strategies and
 * workloads, in which all white space is alike.  No word in it is longer than a
 * line, since a break within one would change it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/repeat.h"
#include "shared/texts.h"

/* Launching the runs, and the verdicts that stay inconclusive, take time too. */
#define TIME_LIMIT_FACTOR 2

#define LONGEST_WORD 40

/* Write a constant, or several that are joined where a word is too long. */
static char *
Literal(const char *text)
{
	List *pieces = NIL;
	const char *start = text;

	while (*text)
	{
		int fit = BytesThatFit(text, LONGEST_WORD);
		const char *space = memchr(text, ' ', fit);

		text = space ? space + 1 : text + fit;
		if (space || *text == '\0')
			continue;
		pieces = lappend(pieces, quote_literal_cstr(pnstrdup(start, text - start)));
		start = text;
	}
	return Joined(lappend(pieces, quote_literal_cstr(start)), " || ");
}

/*
 * List the strategies of a batch's results as constants, the baseline first; NIL if SQL
 * could not make their runs.
 */
static List *
ListStrategies(const List *results)
{
	List *candidates = NIL;
	List *strategies = NIL;

	foreach_ptr (CaseResult, result, results)
	{
		CHECK_FOR_INTERRUPTS();
		if (result->base == NULL || result->batch->under_pgbench ||
			isnan(result->summary.shortest_ms) ||
			PresetOf(result->summary.first.strategy) == NULL ||
			strcmp(result->summary.first.machine, result->machine->key) != 0)
			return NIL;
		if (list_member_ptr(candidates, result->candidate))
			continue;
		candidates = lappend(candidates, result->candidate);
		strategies = lappend(strategies, Literal(Printable(result->summary.first.strategy, false)));
	}
	return strategies;
}

/*
 * Write the call that makes the runs of one batch, with "w" for its workload; NULL if there is
 * none.  The rows do not say which function made them.  If all have the same rounds and
 * duration, it can have been spinstress_trials(), and otherwise it was spinstress_settle().
 */
static char *
CallText(const List *results, double seconds)
{
	const CaseResult *first = linitial(results);
	List *strategies = ListStrategies(results);
	List *arguments = NIL;
	List *numbers = NIL;
	bool same_rounds = true;
	bool same_duration = true;

	if (strategies == NIL)
		return NULL;
	foreach_ptr (List, count, GroupResults(results, BY_WORKERS))
		AddText(numbers, "%d", FirstResult(count)->workers);
	foreach_ptr (CaseResult, result, results)
	{
		same_rounds &= list_length(result->summary.runs) == list_length(first->summary.runs);
		same_duration &= result->summary.shortest_ms == first->summary.shortest_ms &&
						 result->summary.longest_ms == first->summary.shortest_ms;
	}

	if (!same_rounds || !same_duration)
		AddText(arguments, "'%.0fs'",
				fmin(ceil(TIME_LIMIT_FACTOR * seconds), (double) MAX_DURATION / NS_PER_SEC));
	if (same_duration)
		AddText(arguments, "'%.10gms'", first->summary.shortest_ms);
	if (same_rounds && same_duration)
		AddText(arguments, "%d", list_length(first->summary.runs));
	if (!isnan(first->summary.first.seed))
		AddText(arguments, "seed => %.0f", first->summary.first.seed);
	return psprintf("spinstress_%s(ARRAY[%s], ARRAY[%s], w, %s)",
					same_rounds && same_duration ? "trials" : "settle", Joined(numbers, ", "),
					Joined(strategies, ", "), Joined(arguments, ", "));
}

/* Write a query that ends in a call of this function; NULL if there is none, as with builds. */
static char *
RepeatSql(const Findings *findings, const char *function)
{
	List *calls = NIL;
	List **workloads = palloc0(list_length(findings->batches) * sizeof(List *)); /* of each call */
	List *parts = NIL;
	double seconds = 1;
	char *query;

	foreach_ptr (CaseResult, result, findings->results)
		seconds += fmax(result->summary.seconds, 0) / list_length(findings->batches);

	/*
	 * The first machine's runs stand for all.  Batches that differ in their workload
	 * alone share a call.
	 */
	foreach_ptr (PooledBatch, batch, findings->batches)
	{
		char *text = CallText(linitial(GroupResults(batch->results, BY_MACHINE)), seconds);
		int place;

		if (text == NULL)
			return NULL;
		calls = AppendNewText(calls, text);
		place = PlaceOfText(calls, text);
		workloads[place] = lappend(workloads[place], Literal(batch->workload));
	}

	foreach_ptr (char, call, calls)
		AddText(parts, "SELECT t FROM unnest(ARRAY[%s]) w, %s t",
				Joined(workloads[foreach_current_index(call)], ", "), call);
	query = psprintf("SELECT %s(ARRAY(%s));", function, Joined(parts, " UNION ALL "));
	return Joined(WrappedLines(query, REPORT_WIDTH), "\n");
}

/*
 * Return the command line that repeats the runs if the record has one, or else a query that
 * does; NULL if there is neither.
 */
char *
RepeatText(const Findings *findings, const char *function)
{
	char *command = LinesOf(findings->record, "repeat");

	return command ? command : RepeatSql(findings, function);
}

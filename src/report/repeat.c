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

#include "report/report.h"
#include "report/words.h"
#include "shared/texts.h"

/* Launching the runs, and the verdicts that stay open, take time too. */
#define TIME_LIMIT_FACTOR 2

#define LONGEST_WORD 40

/* A constant, or several that are joined where a word is too long. */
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
 * The strategies of a study's cells as constants, the baseline first; NIL if SQL could
 * not make their runs.
 */
static List *
ListStrategies(const List *cells)
{
	List *candidates = NIL;
	List *strategies = NIL;

	foreach_ptr (StudyCell, cell, cells)
	{
		CHECK_FOR_INTERRUPTS();
		if (cell->base == NULL || cell->study->real_load || isnan(cell->shortest_ms) ||
			PresetOf(cell->strategy) == NULL ||
			strcmp(cell->ran_on ? cell->ran_on : "", cell->machine->key) != 0)
			return NIL;
		if (list_member_ptr(candidates, cell->candidate))
			continue;
		candidates = lappend(candidates, cell->candidate);
		strategies = lappend(strategies, Literal(cell->strategy));
	}
	return strategies;
}

/*
 * A call with the workload "w".  Rows do not say how they were stopped, but unequal
 * rounds were not fixed.
 */
static char *
CallText(const List *cells, double seconds)
{
	const StudyCell *first = linitial(cells);
	List *strategies = ListStrategies(cells);
	List *arguments = NIL;
	List *numbers = NIL;
	bool same_rounds = true;
	bool same_duration = true;

	if (strategies == NIL)
		return NULL;
	foreach_ptr (List, count, GroupCells(cells, BY_WORKERS))
		AddText(numbers, "%d", FirstCell(count)->workers);
	foreach_ptr (StudyCell, cell, cells)
	{
		same_rounds &= cell->runs == first->runs;
		same_duration &=
			cell->shortest_ms == first->shortest_ms && cell->longest_ms == first->shortest_ms;
	}

	if (!same_rounds || !same_duration)
		AddText(arguments, "'%.0fs'", fmin(ceil(TIME_LIMIT_FACTOR * seconds), 3600));
	if (same_duration)
		AddText(arguments, "'%.10gms'", first->shortest_ms);
	if (same_rounds && same_duration)
		AddText(arguments, "%lld", (long long) first->runs);
	if (first->seed)
		AddText(arguments, "seed => %s", first->seed);
	return psprintf("spinstress_%s(ARRAY[%s], ARRAY[%s], w, %s)",
					same_rounds && same_duration ? "trials" : "settle", Joined(numbers, ", "),
					Joined(strategies, ", "), Joined(arguments, ", "));
}

/* A query that ends in a call of this function.  NULL if there is none, as with several builds. */
static char *
RepeatSql(const Findings *findings, const char *function)
{
	List *calls = NIL;
	List **workloads = palloc0(list_length(findings->studies) * sizeof(List *)); /* of each call */
	List *parts = NIL;
	double seconds = 1;

	foreach_ptr (StudyCell, cell, findings->cells)
		seconds += fmax(cell->seconds, 0) / list_length(findings->studies);

	/*
	 * The first machine's runs stand for all.  Studies that differ in their workload
	 * alone share a call.
	 */
	foreach_ptr (Study, study, findings->studies)
	{
		char *text = CallText(linitial(GroupCells(study->cells, BY_MACHINE)), seconds);
		int place;

		if (text == NULL)
			return NULL;
		calls = AppendNewText(calls, text);
		place = PlaceOfText(calls, text);
		workloads[place] = lappend(workloads[place], Literal(study->workload));
	}

	foreach_ptr (char, call, calls)
		AddText(parts, "SELECT t FROM unnest(ARRAY[%s]) w, %s t",
				Joined(workloads[foreach_current_index(call)], ", "), call);
	return psprintf("SELECT %s(ARRAY(%s));", function, Joined(parts, " UNION ALL "));
}

/* The command if there was one, or else such a query, or else NULL. */
DocumentItem *
RepeatItem(const Findings *findings, const char *function)
{
	const char *text = findings->command ? findings->command : RepeatSql(findings, function);

	return text ? NewItem(findings->command ? ITEM_VERBATIM : ITEM_PARAGRAPH, text) : NULL;
}

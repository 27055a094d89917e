/*-------------------------------------------------------------------------
 *
 * costs.c
 *	  What a report says of the costs that come with a gain.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/model/costs.h"
#include "report/model/findings.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/costs.h"
#include "report/sections/phrases.h"
#include "shared/texts.h"

static char *
RateText(double rate)
{
	return psprintf("%s/s", isfinite(rate) ? NumberText(rate) : "?");
}

/*
 * For each kind of cost: the words before its figure, the function that writes the figure, and what
 * a headline says of a material one.  For CPU time, that has a figure of its own.
 */
static const struct
{
	char *name;
	char *(*text)(double figure);
	const char *predicate;
} CostWords[COST_KINDS] = {
	[COST_WRITE_RATE] = {"writers get", RateText, "slows the writers"},
	[COST_WRITE_WAIT] = {"writers wait up to", NanosecondsText},
	[COST_READ_RATE] = {"readers get", RateText, "slows the readers"},
	[COST_READ_WAIT] = {"readers wait up to", NanosecondsText},
	[COST_FAIRNESS] = {"fairness", FairnessText, "is less fair"},
	[COST_LONGEST_WAIT] = {"longest wait", NanosecondsText, "has longer waits"},
	[COST_LATENCY] = {"p99 latency", NanosecondsText, "has a higher p99 latency"},
	[COST_CPU] = {"CPU time per operation", NanosecondsText},
};

static char *
CostName(CostKind kind, const WorstCost *cost)
{
	if (kind == COST_CPU && cost->where->first.kind != TRIAL_MICROBENCHMARK)
		return "CPU time per transaction";
	return CostWords[kind].name;
}

/*
 * Say what the material costs are, as in "is less fair and takes 72% more CPU time per operation";
 * NULL if there are none.  With several cases, the figure is that of the worst.
 */
char *
MaterialCostsText(const Costs *costs, bool several_cases)
{
	List *predicates = NIL;

	for (CostKind kind = 0; kind < COST_KINDS; kind++)
	{
		const WorstCost *cost = &costs->worst[kind];

		if (!cost->material)
			continue;
		if (kind == COST_CPU)
			AddText(predicates, "takes %s%s more %s", several_cases ? "up to " : "",
					Percent(cost->figure / cost->baseline), CostName(kind, cost));
		else
			predicates = AppendNewText(predicates, CostWords[kind].predicate);
	}
	return predicates ? Enumerated(predicates, COST_KINDS) : NULL;
}

/* Name the case of a cost that FindCosts() has found. */
static char *
CaseOfCost(const Findings *findings, const WorstCost *cost)
{
	return CaseName(findings, (const CaseResult *) cost->where);
}

/* Write one cost, as in "fairness 0.60 instead of 1.00 (2 workers)". */
char *
CostText(CostKind kind, const WorstCost *cost, const char *case_name)
{
	return psprintf("%s %s instead of %s (%s)", CostName(kind, cost),
					CostWords[kind].text(cost->figure), CostWords[kind].text(cost->baseline),
					case_name);
}

/* Give the lead's costs, and name the other candidates that have any; NULL if none has. */
char *
CostsText(const Findings *findings)
{
	bool under_pgbench = findings->lead && findings->lead->under_pgbench;
	List *of_lead = NIL;
	List *others = NIL;
	List *sentences = NIL;

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		List *results = under_pgbench ? PgbenchResults(candidate->results) : candidate->results;
		Costs costs = FindCosts(candidate, results);

		for (CostKind kind = 0; kind < COST_KINDS; kind++)
		{
			const WorstCost *cost = &costs.worst[kind];

			if (cost->where && candidate == findings->lead)
				of_lead = lappend(of_lead, CostText(kind, cost, CaseOfCost(findings, cost)));
			else if (cost->where)
				others = list_append_unique_ptr(others, candidate->name);
		}
	}

	if (of_lead)
		AddText(sentences, "Costs of %s: %s.", findings->lead->name, Joined(of_lead, "; "));
	if (others)
		AddText(sentences, "The report shows the costs of %s.", Enumerated(others, 3));
	return sentences ? Joined(sentences, " ") : NULL;
}

/* Add the table of every candidate's costs. */
void
AddCosts(Document *document, const Findings *findings)
{
	List *table = list_make1(NewRow(list_make4("", "candidate", "baseline", "worst case")));

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		Costs costs = FindCosts(candidate, candidate->results);
		List *rows = NIL;

		for (CostKind kind = 0; kind < COST_KINDS; kind++)
		{
			const WorstCost *cost = &costs.worst[kind];

			if (cost->where)
				AddRow(rows, list_make4(CostName(kind, cost), CostWords[kind].text(cost->figure),
										CostWords[kind].text(cost->baseline),
										CaseOfCost(findings, cost)));
		}
		if (rows == NIL)
			continue;
		AddRow(table, list_make1(candidate->name));
		table = list_concat(table, rows);
	}
	BeginSection(document, "Costs");
	if (list_length(table) > 1)
		AddTable(document, table);
}

/*-------------------------------------------------------------------------
 *
 * checks.c
 *	  A candidate's checks, which are its results on the ordinary loads.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/checks.h"
#include "report/model/results.h"
#include "shared/texts.h"

/* Each load is checked with few and with many clients. */
#define CHECKS_OF_LOAD 2

typedef struct OrdinaryLoad
{
	const char *name;
	bool required; /* a search has to rule out a loss on it, and not just fail to show one */
} OrdinaryLoad;

/*
 * The command's Checks.pm runs these.  The transactions of tpcc-like differ so much in length that
 * it would take hours to rule out a small loss there.
 */
static const OrdinaryLoad OrdinaryLoads[] = {
	{"select-only", true}, {"tpcb-like", true}, {"tpcc-like", false}};

static bool
IsRequired(const char *load)
{
	for (size_t i = 0; i < lengthof(OrdinaryLoads); i++)
		if (strcmp(load, OrdinaryLoads[i].name) == 0)
			return OrdinaryLoads[i].required;
	return false;
}

/* List the checks on the required loads, or else those on the others. */
List *
SelectChecks(const Candidate *candidate, bool required)
{
	List *checks = NIL;

	foreach_ptr (CaseResult, check, candidate->checks)
		if (IsRequired(check->batch->run->check_load) == required)
			checks = lappend(checks, check);
	return checks;
}

static int
CompareNames(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* List the names of the loads of some checks. */
List *
CheckedLoads(const List *checks)
{
	List *names = NIL;

	foreach_ptr (CaseResult, check, checks)
		names = AppendNewText(names, check->batch->run->check_load);
	list_sort(names, CompareNames);
	return names;
}

/* List the loads on which a candidate lacks a verdict with few or with many clients, by name. */
List *
MissingChecks(const Candidate *candidate, bool only_required)
{
	List *checks = JudgedResults(candidate->checks);
	List *names = NIL;

	for (size_t i = 0; i < lengthof(OrdinaryLoads); i++)
	{
		const OrdinaryLoad *load = &OrdinaryLoads[i];
		int made = 0;

		foreach_ptr (CaseResult, check, checks)
			made += strcmp(check->batch->run->check_load, load->name) == 0;
		if (made < CHECKS_OF_LOAD && (load->required || !only_required))
			names = AppendNewText(names, load->name);
	}
	return names;
}

bool
LosesInChecks(const Candidate *candidate)
{
	return CountVerdicts(candidate->checks).worst != NULL;
}

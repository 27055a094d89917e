/*-------------------------------------------------------------------------
 *
 * unchecked.c
 *	  Tells the reader of a mail what its evidence does not cover.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/builds.h"
#include "report/model/checks.h"
#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/words.h"
#include "report/sections/phrases.h"
#include "report/sections/unchecked.h"
#include "shared/texts.h"

/* Say what ran in place of a patched server under pgbench; NULL if that is what ran. */
static char *
SubstituteText(const Findings *findings)
{
	bool under_pgbench = findings->lead->under_pgbench;

	if (ComparesBuilds(findings))
		return under_pgbench ? NULL : "A server under pgbench. Only the microbenchmark ran.";
	if (under_pgbench)
		return "A server built with this patch. Its strategy was only swapped into an unpatched one.";
	return "A server built with this patch. Only the microbenchmark ran, with a copy of its strategy.";
}

/* Name the ordinary loads whose checks are lacking; NULL if they were all made. */
static char *
OrdinaryLoadsText(const Candidate *lead)
{
	List *missing = MissingChecks(lead, false);

	if (missing == NIL)
		return NULL;
	return psprintf("Of the ordinary loads, %s with few and with many clients.",
					Enumerated(missing, 3));
}

/* Say up to how many clients or workers the verdicts reach. */
static char *
ScaleText(const Candidate *lead)
{
	int most = 0;

	foreach_ptr (CaseResult, result, JudgedResults(lead->decisive))
		most = Max(most, result->workers);
	return psprintf("This load with more than %s, or on any other machine.",
					Counted(most, WorkerNoun(lead->under_pgbench)));
}

/* Add what was not checked, if the brief is for a mail. */
void
AddUnchecked(Document *document, const Findings *findings)
{
	List *lines = list_make1("Not checked in these runs:");
	List *gaps = NIL;

	if (findings->lead == NULL || !Member(findings->record, "subject"))
		return;
	gaps = AppendNewText(gaps, SubstituteText(findings));
	gaps = AppendNewText(gaps, OrdinaryLoadsText(findings->lead));
	gaps = AppendNewText(gaps, ScaleText(findings->lead));
	foreach_ptr (char, gap, gaps)
		AddText(lines, "- %s", gap);
	AddLines(document, lines, PG_INT32_MAX);
}

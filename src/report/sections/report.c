/*-------------------------------------------------------------------------
 *
 * report.c
 *	  The full report: the conclusion, and then all that it rests on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/findings.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/words.h"
#include "report/sections/brief.h"
#include "report/sections/builds.h"
#include "report/sections/cautions.h"
#include "report/sections/costs.h"
#include "report/sections/grids.h"
#include "report/sections/lock_changes.h"
#include "report/sections/long_runs.h"
#include "report/sections/machines.h"
#include "report/sections/next.h"
#include "report/sections/phrases.h"
#include "report/sections/plots.h"
#include "report/sections/repeat.h"
#include "report/sections/report.h"
#include "report/sections/tables.h"
#include "report/sections/waits.h"
#include "shared/texts.h"

/* Add what each candidate is, and its whole label if the name was cut. */
static void
AddCandidates(Document *document, const Findings *findings)
{
	List *lines = NIL;

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		char *label = Printable(candidate->key, false);
		const char *phrase = CandidatePhrase(findings, candidate);

		if (strncmp(candidate->name, label, strlen(label)) != 0)
			AddText(lines, "%s is %s", candidate->name, label);
		if (phrase)
			AddText(lines, "%s: %s.", candidate->name, phrase);
	}
	BeginSection(document, "Candidates");
	AddLines(document, lines, PG_INT32_MAX);
}

/* Add each kind of warning once, with its remedy. */
static void
AddWarnings(Document *document, const Findings *findings)
{
	List *lines = NIL;
	List *runs = NIL;

	foreach_ptr (CaseResult, result, findings->results)
		runs = list_concat(runs, result->summary.runs);
	foreach_ptr (WarningKind, kind, findings->kinds)
		if (kind->effect != EFFECT_OVERSUBSCRIBED && CountWarned(runs, kind->bit) > 0)
			AddText(lines, "%s, in %d of %s. For example: %s.", Capitalized(kind->name),
					CountWarned(runs, kind->bit), Counted(list_length(runs), "run"), kind->example);
	BeginSection(document, "Warnings");
	AddLines(document, lines, PG_INT32_MAX);
}

Report
WriteReport(const Findings *findings)
{
	Document *document = NewDocument();
	char *repeat = RepeatText(findings, "spinstress_report");
	List *notes = list_concat(AddBrief(document, findings), ListNotes(findings));

	AddGrids(document, findings);
	BeginSection(document, "Notes");
	AddLines(document, AppendNewText(notes, HowToDecide(findings)), PG_INT32_MAX);
	AddCosts(document, findings);
	AddLongRuns(document, findings);
	AddWaits(document, findings);
	AddLocksOfBuilds(document, findings);
	AddBuilds(document, findings);
	AddCandidates(document, findings);
	AddPlots(document, findings);
	AddTables(document, findings);
	AddWarnings(document, findings);
	AddMachines(document, findings);
	BeginSection(document, "To repeat");
	if (repeat)
		AddVerbatim(document, repeat, true);
	return FinishDocument(document);
}

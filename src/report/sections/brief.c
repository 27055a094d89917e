/*-------------------------------------------------------------------------
 *
 * brief.c
 *	  The conclusion: all that a reader needs, in the space of a short mail.
 *
 * A brief is a headline, a table, the cautions, the machine, and the commands to repeat
 * it and to go on, always in that order.  Each part has a limit of its own.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/findings.h"
#include "report/model/option_text.h"
#include "report/model/results.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/brief.h"
#include "report/sections/builds.h"
#include "report/sections/cautions.h"
#include "report/sections/checks.h"
#include "report/sections/headline.h"
#include "report/sections/lock_changes.h"
#include "report/sections/machines.h"
#include "report/sections/next.h"
#include "report/sections/phrases.h"
#include "report/sections/plots.h"
#include "report/sections/repeat.h"
#include "report/sections/tables.h"
#include "report/sections/unchecked.h"
#include "shared/texts.h"

/* The most rows of a table, and the most sentences on cautions and on machines. */
#define MAX_ROWS 12
#define MAX_CAUTIONS 6
#define MAX_MACHINES 8

/* The columns that a table gets if they fit, the most wanted first.  The report has them all. */
static const int MicrobenchmarkExtras[] = {COLUMNS_OPS, COLUMNS_LONGEST_WAIT, COLUMNS_FAIRNESS, 0};
static const int PgbenchExtras[] = {COLUMNS_TPS,		  COLUMNS_P99,		COLUMNS_SERVER_CPU,
									COLUMNS_LONGEST_WAIT, COLUMNS_FAIRNESS, 0};

/* The table of a brief, in the terms of ResultTable(). */
typedef struct BriefTable
{
	List *results;
	int sets;
	int heading_by;
	int row_by;
} BriefTable;

/* List the best and the worst of some results, or just one if they are the same. */
static List *
BestAndWorst(const List *results)
{
	Standings standings = CountVerdicts(results);
	CaseResult *best = standings.best ? standings.best : FindExtreme(results, true);
	CaseResult *worst = standings.worst ? standings.worst : FindExtreme(results, false);

	return list_append_unique_ptr(list_make1(best), worst);
}

/*
 * List the best and the worst case of each candidate on each machine, the best candidates first.
 * Room is kept for the lead's best and worst of all, because the headline quotes them.
 */
static List *
ListExtremes(const List *results, const Candidate *lead)
{
	List *quoted = BestAndWorst(JudgedResults(lead->decisive));
	List *extremes = NIL;

	foreach_ptr (List, alike, GroupResults(results, BY_CANDIDATE | BY_MACHINE))
	{
		List *more = list_concat_copy(extremes, BestAndWorst(alike));

		if (list_length(list_union_ptr(more, quoted)) > MAX_ROWS)
			break;
		extremes = more;
	}
	return list_union_ptr(extremes, quoted);
}

/* Write the hold time or the think time of a standard workload. */
static const char *
TimeIn(const StandardWorkload *standard, const char *option)
{
	const char *time = OptionInText(standard->text, option);

	return time ? time : "0";
}

static bool
OverridesWork(const CaseResult *result)
{
	const char *strategy = result->summary.first.strategy;

	return OptionInText(strategy, "hold") || OptionInText(strategy, "think");
}

/* Say what the speedups are over, under which workload, from how many pairs, and how sure. */
static char *
KeyText(const Findings *findings, const List *shown)
{
	const PooledBatch *batch = FirstResult(shown)->batch;
	const Candidate *baseline = CommonBaseline(findings);
	const char *phrase = NULL;
	const char *workload = "";
	int fewest = PG_INT32_MAX;
	int most = 0;
	bool has_interval = false;

	if (baseline && baseline == batch->baseline)
		phrase = CandidatePhrase(findings, baseline);
	if (!(Differences(shown) & BY_BATCH))
		workload = psprintf(" under %s%s", batch->under_pgbench ? "" : "the workload ",
							Shortened(BatchTitle(batch), 2 * REPORT_WIDTH));
	foreach_ptr (CaseResult, result, JudgedResults(shown))
	{
		has_interval |= IntervalText(result) != NULL;
		fewest = Min(fewest, result->test.pairs);
		most = Max(most, result->test.pairs);
	}

	return psprintf("Speedup over %s%s%s, from %s%s of runs%s.", BaselineName(findings),
					TextIf(phrase, " (%s)", phrase), workload,
					TextIf(fewest < most, "%d to ", fewest), Counted(most, "pair"),
					TextIf(has_interval, ", with %s", ConfidenceText(findings)));
}

/* Say what the standard workloads are, if a table has several and so only names them. */
static void
AddWorkloads(Document *document, const List *shown)
{
	List *workloads = NIL;
	bool overridden = false;

	foreach_ptr (CaseResult, result, JudgedResults(shown))
	{
		const StandardWorkload *standard = result->batch->standard;
		char *text;

		if (standard == NULL)
			continue;
		text = psprintf("%s %s/%s", standard->name, TimeIn(standard, "hold"),
						TimeIn(standard, "think"));
		workloads = AppendNewText(workloads, text);
		overridden |= OverridesWork(result) || (result->base && OverridesWork(result->base));
	}
	if (list_length(workloads) > 1)
		AddLine(document,
				psprintf("The workloads' hold/think times are: %s%s.", Joined(workloads, ", "),
						 TextIf(overridden, ", except where a strategy sets its own")));
}

static List *
MakeTable(const BriefTable *table)
{
	return ResultTable(table->results, table->sets, table->heading_by, table->row_by);
}

/* Return the columns that a brief always has, even if that puts a long name on its own line. */
static int
EssentialColumns(const Findings *findings)
{
	if (!findings->lead->under_pgbench)
		return COLUMNS_VERDICT | COLUMNS_EFFORT;
	foreach_ptr (CaseResult, result, findings->decisive)
		if (result->failed > 0)
			return COLUMNS_VERDICT | COLUMNS_FAILED;
	return COLUMNS_VERDICT;
}

/*
 * Choose the rows of the table.  If the decisive results are few, it has each case with its
 * baseline.  If they are more, it leaves out the baselines, and if they are still too many, it has
 * only the best and the worst.
 */
static BriefTable
ChooseRows(const Findings *findings)
{
	List *judged = JudgedResults(findings->decisive);
	int cases = list_length(GroupResults(findings->decisive, BY_CASE));
	int differences = Differences(findings->decisive) & (BY_MACHINE | BY_BATCH);
	BriefTable table = {findings->decisive, EssentialColumns(findings), differences | BY_WORKERS,
						BY_CANDIDATE};

	/* Each case takes a row for its heading. */
	if (list_length(table.results) + cases <= MAX_ROWS)
		return table;

	if (list_length(judged) > MAX_ROWS)
		table.results = ListExtremes(judged, findings->lead);
	else
		table.results = JoinGroups(GroupResults(judged, BY_CANDIDATE), 0, MAX_ROWS);
	table.heading_by = 0;
	table.row_by = BY_CANDIDATE | differences | BY_LOAD;

	/* Make room by naming the candidates in headings. */
	if (!FitsThePage(MakeTable(&table)))
	{
		table.heading_by = BY_CANDIDATE;
		table.row_by &= ~BY_CANDIDATE;
	}
	return table;
}

/* Add the table of the decisive results, and return those that it shows. */
static List *
AddSpeedups(Document *document, const Findings *findings, List **explained)
{
	const int *extras = findings->lead->under_pgbench ? PgbenchExtras : MicrobenchmarkExtras;
	int verdicts = list_length(JudgedResults(findings->decisive));
	BriefTable table = ChooseRows(findings);

	for (const int *extra = extras; *extra != 0; extra++)
	{
		BriefTable wider = table;

		wider.sets |= *extra;
		if (FitsThePage(MakeTable(&wider)))
			table = wider;
	}

	AddTable(document, MakeTable(&table));
	AddLine(document, KeyText(findings, table.results));
	ExplainColumns(document, table.results, table.sets, explained);
	if (list_length(JudgedResults(table.results)) < verdicts)
		AddLine(document,
				psprintf("These are the best and worst cases. The report has all %d verdicts.",
						 verdicts));
	AddWorkloads(document, table.results);
	return table.results;
}

/* Add the tables, and name the warnings that are marked in them. */
static void
AddBriefTables(Document *document, const Findings *findings)
{
	List *explained = NIL;
	List *speedups = AddSpeedups(document, findings, &explained);
	List *checks = AddChecks(document, findings, &explained);
	List *shown = list_concat_copy(speedups, checks);
	WarningSet doubts = 0;

	foreach_ptr (CaseResult, result, JudgedResults(shown))
		doubts |= result->doubts;
	if (doubts)
		AddLine(document, psprintf("! marks a verdict whose runs had a warning: %s.",
								   Enumerated(NameWarnings(findings, doubts), 3)));
}

/* Add the brief, and return the cautions for which it has no room. */
List *
AddBrief(Document *document, const Findings *findings)
{
	char *repeat = RepeatText(findings, "spinstress_brief");
	Advice next = NextAdvice(findings);
	List *cautions = ListCautions(findings);
	List *setting = list_concat(ListMachines(findings), ListBuildRemarks(findings));

	foreach_ptr (PooledBatch, batch, findings->batches)
		setting = AppendNewText(setting, LoadRemark(batch->workload));

	AddParagraph(document, Headline(findings));
	AddOpeningPlot(document, findings);
	if (findings->lead)
		AddBriefTables(document, findings);
	AddLockChanges(document, findings);
	AddLines(document, cautions, MAX_CAUTIONS);
	AddUnchecked(document, findings);
	AddLines(document, setting, MAX_MACHINES);
	if (repeat)
		AddCommand(document, "To repeat:", repeat);
	if (next.command)
		AddCommand(document, next.text, psprintf("  %s", next.command));
	else if (next.text)
		AddLine(document, next.text);

	/* If there are too many cautions, the last line says so in place of one. */
	return list_length(cautions) > MAX_CAUTIONS ? list_copy_tail(cautions, MAX_CAUTIONS - 1) : NIL;
}

char *
WriteBrief(const Findings *findings)
{
	Document *document = NewDocument();

	(void) AddBrief(document, findings);
	return FinishDocument(document).text;
}

/* Return the outcome of a search as one paragraph, for a notice. */
char *
RecommendationText(const Findings *findings)
{
	Advice next = NextAdvice(findings);
	List *sentences = list_make1(Headline(findings));

	sentences = list_concat(sentences, ListCautions(findings));
	sentences = list_concat(sentences, ListNotes(findings));
	sentences = AppendNewText(sentences, next.text);
	sentences = AppendNewText(sentences, next.command);
	return Joined(sentences, " ");
}

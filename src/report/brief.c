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

#include "report/report.h"
#include "shared/texts.h"

/* In lines, or for the cautions and the machines, in sentences. */
#define MAX_ROWS 12
#define MAX_CAUTIONS 6
#define MAX_MACHINES 8
#define MAX_COMMAND 8

/* The name, the speedup, its interval and the verdict. */
#define ESSENTIAL_COLUMNS 4

/* List the best and the worst of some results, which may be one. */
static List *
BestAndWorst(const List *results)
{
	Standings s = CountVerdicts(results);

	return list_append_unique_ptr(list_make1(s.best ? s.best : FindExtreme(results, true)),
								  s.worst ? s.worst : FindExtreme(results, false));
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

/* Say what the rows are, in what the runs were, and how sure the intervals are. */
static void
AddKey(Document *document, const Findings *findings, const List *shown, int judged)
{
	const PooledBatch *batch = FirstResult(shown)->batch;
	const char *baseline = BaselineName(findings);
	const char *what =
		batch->baseline && batch->baseline->name == baseline ? batch->baseline->phrase : NULL;
	List *work = NIL;
	int fewest = PG_INT32_MAX;
	int most = 0;
	bool has_interval = false;

	foreach_ptr (CaseResult, result, JudgedResults(shown))
	{
		has_interval |= IntervalText(result) != NULL;
		fewest = Min(fewest, result->test.pairs);
		most = Max(most, result->test.pairs);
		work = AppendNewText(work, result->batch->work);
	}

	AddLine(document, psprintf("Speedup over %s%s%s, from %s%s of runs%s.", baseline,
							   TextIf(what, " (%s)", what),
							   TextIf(!(Differences(shown) & BY_BATCH), " under %s%s",
									  batch->under_pgbench ? "" : "the workload ",
									  Shortened(BatchTitle(batch), 2 * REPORT_WIDTH)),
							   TextIf(fewest < most, "%d to ", fewest), Counted(most, "pair"),
							   TextIf(has_interval, ", with %s", ConfidenceText(findings))));
	if (list_length(JudgedResults(shown)) < judged)
		AddLine(document,
				psprintf("These are the best and worst cases. The report has all %d verdicts.",
						 judged));
	if (list_length(work) > 1)
		AddLine(document, psprintf("The workloads' work inside/outside the lock is: %s.",
								   Joined(work, ", ")));
}

/*
 * Add the table of the decisive results, and return those that it has.  A small one has each case
 * with its baseline, a larger one just the verdicts, and a large one just the extremes.
 */
static List *
AddSpeedups(Document *document, const Findings *findings)
{
	List *results = findings->decisive;
	List *judged = JudgedResults(results);
	int differences = Differences(results) & (BY_MACHINE | BY_BATCH);
	int tables = TABLE_VERDICTS |
				 (findings->lead->under_pgbench ? TABLE_LOAD_BRIEF : TABLE_MICROBENCHMARK_BRIEF);
	List *table;

	foreach_ptr (CaseResult, result, results)
		tables |= result->failed > 0 ? TABLE_FAILURES : 0;
	if (list_length(results) + list_length(GroupResults(results, BY_CASE)) <= MAX_ROWS)
		table = ResultTable(results, tables, differences | BY_WORKERS, BY_CANDIDATE);
	else
	{
		results = list_length(judged) > MAX_ROWS ?
					  ListExtremes(judged, findings->lead) :
					  JoinGroups(GroupResults(judged, BY_CANDIDATE), 0, MAX_ROWS);
		table = ResultTable(results, tables, 0, BY_CANDIDATE | differences | BY_LOAD);
	}

	/* The further figures are in the order of their importance, and the report has them all. */
	for (int columns = list_length(((TableRow *) linitial(table))->entries);
		 --columns >= ESSENTIAL_COLUMNS && !FitsThePage(table);)
		foreach_ptr (TableRow, row, table)
			row->entries = list_truncate(row->entries, columns);
	AddTable(document, table);
	AddKey(document, findings, results, list_length(judged));
	return results;
}

/* Add the table of a finalist's checks, and return its results. */
static List *
AddChecks(Document *document, const Candidate *finalist)
{
	List *results = list_truncate(list_copy(finalist->checks), MAX_ROWS);

	if (results == NIL)
		return NIL;
	AddTable(document, ResultTable(results, TABLE_VERDICTS | TABLE_CHECKS, 0,
								   (Differences(results) & BY_MACHINE) | BY_BATCH | BY_WORKERS));
	AddLine(document,
			psprintf("These are the checks of %s on ordinary loads, each with %g%% confidence.",
					 finalist->name, CONFIDENCE));
	return results;
}

/* Add a command after its purpose, on the same line if it fits. */
void
AddCommand(Document *document, const char *purpose, const char *command)
{
	char *line = psprintf("%s %s", purpose, command + strspn(command, " "));

	if (strchr(line, '\n') == NULL && TextWidth(line) <= REPORT_WIDTH)
		AddLine(document, line);
	else if (list_length(SplitText(command, '\n')) > MAX_COMMAND)
		AddLine(document, psprintf("%s see the end of the report.", purpose));
	else
	{
		AddLine(document, purpose);
		AddVerbatim(document, command, false);
	}
}

/* Add the brief, and return the cautions for which it has no room. */
List *
AddBrief(Document *document, const Findings *findings)
{
	char *repeat = RepeatText(findings, "spinstress_brief");
	char *command = NULL;
	char *advice = NextAdvice(findings, &command);
	List *cautions = ListCautions(findings);
	List *shown;
	WarningSet doubts = 0;

	AddParagraph(document, Headline(findings));
	AddOpeningPlot(document, findings);
	shown = findings->lead ? AddSpeedups(document, findings) : NIL;
	foreach_ptr (
		CaseResult, result,
		shown ? JudgedResults(list_concat_copy(shown, AddChecks(document, findings->lead))) : NIL)
		doubts |= result->doubts;
	if (doubts)
		AddLine(document, psprintf("! marks a verdict whose runs had a warning: %s.",
								   Enumerated(NameWarnings(findings, doubts), 3)));

	AddLockChanges(document, findings);
	AddLines(document, cautions, MAX_CAUTIONS);
	AddLines(document, list_concat(ListMachines(findings), ListBuildRemarks(findings)),
			 MAX_MACHINES);
	if (repeat)
		AddCommand(document, "To repeat:", repeat);
	if (command)
		AddCommand(document, advice, command);
	else if (advice)
		AddLine(document, advice);
	return list_length(cautions) > MAX_CAUTIONS ? list_copy_tail(cautions, MAX_CAUTIONS - 1) : NIL;
}

char *
WriteBrief(const Findings *findings)
{
	Document *document = NewDocument();

	(void) AddBrief(document, findings);
	return FinishText(document);
}

/* Return the outcome of a search as one paragraph, for a notice. */
char *
RecommendationText(const Findings *findings)
{
	List *sentences =
		list_concat(lcons(Headline(findings), ListCautions(findings)), ListNotes(findings));
	char *command = NULL;

	sentences = AppendNewText(sentences, NextAdvice(findings, &command));
	return Joined(AppendNewText(sentences, command ? command + strspn(command, " ") : NULL), " ");
}

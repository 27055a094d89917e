/*-------------------------------------------------------------------------
 *
 * brief.c
 *	  The conclusion: all that a reader needs, in the space of a short mail.
 *
 * It is built with less and less detail until it fits.  Prices are the last to go.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/answer.h"
#include "report/cells.h"
#include "report/prices.h"
#include "report/recommendation.h"
#include "report/report.h"
#include "report/verdicts.h"
#include "report/words.h"
#include "shared/texts.h"

#define BRIEF_LINES 30

typedef struct Detail
{
	int sentences; /* contenders that get one of their own */
	int prices;
	int table_lines;
	int repeat_lines;
	bool tight;
	bool terse; /* no example of an open verdict */
	bool no_legend;
} Detail;

static const Detail Details[] = {
	{3, 6, 9, 10},
	{2, 6, 6, 10},
	{2, 6, 6, 10, true},
	{1, 6, 6, 10, true},
	{1, 6, 6, 10, true, true},
	{1, 6, 6, 10, true, true, true},
	{1, 6, 4, 7, true, true, true},
	{1, 6, 3, 5, true, true, true},
	{1, 3, 3, 5, true, true, true},
	{1, 3, 2, 1, true, true, true},
	{1, 2, 2, 1, true, true, true},
	{1, 1, 2, 1, true, true, true},
};

static int
CountLines(const char *text)
{
	int lines = 1;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

static int
SectionLines(DocumentSection *section)
{
	return CountLines(DocumentText(list_make1(section)));
}

/* Begin a paragraph, or go on with the one that "started" says there is. */
static void
AddSentences(DocumentSection *brief, bool *started, const char *text)
{
	if (text == NULL || *text == '\0')
		return;
	AddItem(brief, *started ? ITEM_NOTE : ITEM_PARAGRAPH, text);
	*started = true;
}

/* What the table's "!" stand for. */
static char *
DoubtsText(const Findings *findings, const List *shown)
{
	List *kinds = NIL;
	List *parts = NIL;
	ListCell *kind;
	ListCell *each;

	foreach (each, shown)
		foreach (kind, ((StudyCell *) lfirst(each))->doubts)
			kinds = AppendNewText(kinds, lfirst(kind));

	foreach (kind, kinds)
	{
		List *studies = NIL;

		foreach (each, shown)
			if (HasText(((StudyCell *) lfirst(each))->doubts, lfirst(kind)))
				studies = AppendNewText(studies, ((StudyCell *) lfirst(each))->study->workload_name);
		parts = lappend(parts, list_length(findings->studies) == 1 ? lfirst(kind) :
																	 psprintf("%s (%s)", (char *) lfirst(kind), Enumerated(studies, 2)));
	}
	return parts ? psprintf("Warnings: %s.", Enumerated(parts, 3)) : NULL;
}

/* Rows do not tell readers from writers, and the command does so only in the full report. */
static const char *
SumText(const Findings *findings)
{
	ListCell *each;

	foreach (each, findings->cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->verdict != VERDICT_NONE && HasSides(cell))
			return "Verdicts are on readers and writers together; the report has each side.";
		if (cell->verdict != VERDICT_NONE && findings->command == NULL && strstr(cell->study->workload, "reads="))
			return "Verdicts are on readers and writers together; spinstress_last_modes() tells them apart.";
	}
	return NULL;
}

static List *
AppendMeaning(List *meanings, const char *name, const char *gist)
{
	return gist ? AppendNewText(meanings, psprintf("%s: %s", Shortened(name, 40), Shortened(gist, 120))) : meanings;
}

/* A strategy's options speak for themselves, so only its name is explained. */
static List *
AppendContenderMeaning(List *meanings, const Contender *contender)
{
	const char *label = contender->label;

	if (contender->gist && contender->gist == StrategyGist(label))
		label = pnstrdup(label, strcspn(label, " "));
	return AppendMeaning(meanings, label, contender->gist);
}

/* What the baseline is, and the contenders and workloads of the table. */
static char *
LegendText(const Findings *findings, const List *shown)
{
	List *cells = shown ? list_copy(shown) : list_truncate(list_copy(findings->cells), 6);
	List *locks = NIL;
	List *workloads = NIL;
	ListCell *each;

	foreach (each, cells)
	{
		const StudyCell *cell = lfirst(each);

		if (cell->study->baseline)
			locks = AppendContenderMeaning(locks, cell->study->baseline);
		locks = AppendContenderMeaning(locks, cell->contender);
	}

	foreach (each, cells)
	{
		const StudyCell *cell = lfirst(each);

		if (strcmp(cell->strategy, cell->contender->label) != 0 && !cell->study->real_load)
			locks = AppendMeaning(locks, cell->strategy, StrategyGist(cell->strategy));
		workloads = AppendMeaning(workloads, list_length(findings->studies) == 1 ? "Workload" : cell->study->workload_name,
								  cell->study->gist);
	}
	return psprintf("%s.", Joined(list_concat(locks, workloads), ". "));
}

static void
AddMachines(DocumentSection *brief, const Findings *findings, int most, bool *started)
{
	ListCell *each;

	foreach (each, findings->sites)
	{
		const Site *site = lfirst(each);
		const char *description = site->description ? site->description : "The machine is not recorded in these rows.";

		if (list_length(findings->sites) > 1)
			description = psprintf("%s: %s", Shortened(site->name, 16), description);
		if (foreach_current_index(each) < Max(most, COLUMNS_WITH_INTERVALS))
			AddSentences(brief, started, Shortened(description, REPORT_WIDTH));
	}
}

static void
AddRepeat(DocumentSection *brief, const Findings *findings, const char *sql, int most_lines)
{
	DocumentSection *alone = NewSection(NULL);

	if (findings->command)
	{
		AddItem(alone, ITEM_NOTE, "To repeat:");
		AddItem(alone, ITEM_VERBATIM, findings->command);
	}
	else if (sql)
		AddItem(alone, ITEM_NOTE, psprintf("To repeat: %s", sql));
	else
		return;

	if (SectionLines(alone) <= most_lines)
		brief->items = list_concat(brief->items, alone->items);
	else
		AddItem(brief, ITEM_NOTE, "The full report says how to repeat this.");
}

static DocumentSection *
BuildWithDetail(const Findings *findings, const char *sql, const Detail *detail)
{
	DocumentSection *brief = NewSection("Conclusion");
	List *cautions = ListCautions(findings);
	List *loads = ListRealLoadFindings(findings, false);
	List *shown;
	bool started = false;

	brief->tight = detail->tight;
	if (cautions)
		AddItem(brief, ITEM_PARAGRAPH, psprintf("CAUTION: %s", Joined(cautions, " ")));

	AddSentences(brief, &started, findings->tuning ? RecommendationText(findings, detail->sentences) : AnswerText(findings, detail->sentences));
	AddSentences(brief, &started, AgreementText(findings, detail->sentences));
	AddSentences(brief, &started, Joined(list_truncate(loads, COLUMNS_WITH_INTERVALS), " "));
	AddBriefTable(brief, findings, detail->table_lines, &shown);

	started = false;
	AddSentences(brief, &started, DoubtsText(findings, shown));
	AddSentences(brief, &started, Joined(ListPrices(findings, ListPayers(findings), detail->prices), " "));
	AddSentences(brief, &started, SumText(findings));
	AddSentences(brief, &started, OpenText(findings, !detail->terse));
	AddSentences(brief, &started, Joined(findings->remarks, " "));

	started = false;
	AddSentences(brief, &started, detail->no_legend ? NULL : LegendText(findings, shown));
	AddMachines(brief, findings, detail->table_lines, &started);
	AddRepeat(brief, findings, sql, detail->repeat_lines);
	return brief;
}

DocumentSection *
BuildBrief(const Findings *findings)
{
	const char *sql = findings->command ? NULL : RepeatSql(findings, "spinstress_brief");
	DocumentSection *brief = NULL;

	for (size_t i = 0; i < lengthof(Details) && (brief == NULL || SectionLines(brief) > BRIEF_LINES); i++)
		brief = BuildWithDetail(findings, sql, &Details[i]);

	/* Only absurdly long names get here.  Cut the longest paragraphs, and then the end. */
	for (int lines = 8; lines > 0 && SectionLines(brief) > BRIEF_LINES; lines--)
	{
		ListCell *each;

		foreach (each, brief->items)
		{
			DocumentItem *item = lfirst(each);

			if (item->kind == ITEM_PARAGRAPH || item->kind == ITEM_NOTE)
				item->text = Shortened(item->text, lines * REPORT_WIDTH);
		}
	}
	while (SectionLines(brief) > BRIEF_LINES)
		brief->items = list_delete_last(brief->items);
	return brief;
}

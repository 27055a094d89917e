/*-------------------------------------------------------------------------
 *
 * brief.c
 *	  The conclusion: all that a reader needs, in the space of a short mail.
 *
 * A brief is a headline, a table, a line for each note, the machine and the
 * command.  It has BRIEF_LINES lines, which BuildBrief() hands out to these parts
 * in the order of their importance.  Each is given whole, or left to the report.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "experiment/tolerance.h"
#include "report/report.h"
#include "report/words.h"
#include "shared/texts.h"

#define BRIEF_LINES 30

/* The empty lines between the parts, and the one that says what is left out. */
#define SPARE_LINES 4

/* A table with more is not read at a glance. */
#define TABLE_LINES 14
#define TABLE_CELLS 100

typedef struct Brief
{
	const Findings *findings;
	int room;
	List *shown;	/* the cells of the table */
	List *left_out; /* a word for each kind of part */
	List *refused;	/* the cautions and notes among them */

	/* Lists of DocumentItem. */
	List *top; /* the headline, the table and its key */
	List *passes;
	List *cautions;
	List *prices;
	List *notes;
	List *footer;
} Brief;

static bool
TakeRoom(Brief *brief, int lines)
{
	if (lines > brief->room)
		return false;
	brief->room -= lines;
	return true;
}

/* Make these the cells of the table and of the headline, if there is room. */
static bool
OfferTable(Brief *brief, List *cells)
{
	DocumentSection top = {0};
	int lines = BRIEF_LINES; /* which never fit */

	if (list_length(cells) <= TABLE_CELLS)
	{
		DocumentItem *table = SpeedupTable(cells);

		top.items = list_make2(NewItem(ITEM_PARAGRAPH, Headline(brief->findings, cells)), table);
		AddSpeedupKey(&top, brief->findings, cells);
		if (CountLines(list_make1(table)) <= TABLE_LINES)
			lines = CountLines(top.items) - CountLines(brief->top);
	}

	if (!TakeRoom(brief, lines))
		return false;
	brief->top = top.items;
	brief->shown = cells;
	return true;
}

static void
OfferLines(Brief *brief, List **part, const List *texts, const char *kind)
{
	foreach_ptr (char, text, texts)
	{
		DocumentItem *item = NewItem(ITEM_LINE, text);

		if (TakeRoom(brief, CountLines(list_make1(item))))
		{
			*part = lappend(*part, item);
			continue;
		}
		brief->left_out = AppendNewText(brief->left_out, kind);
		if (part == &brief->cautions || part == &brief->notes)
			brief->refused = lappend(brief->refused, text);
	}
}

/* What the clients saw in one case under pgbench, after an empty line. */
static void
OfferPasses(Brief *brief, const StudyCell *quoted)
{
	List *cells = CaseForBrief(brief->findings, quoted);
	List *table =
		list_length(cells) < TABLE_LINES ? list_make1(PassesTable(brief->findings, cells)) : NIL;

	if (table && TakeRoom(brief, 1 + CountLines(table)))
		brief->passes = table;
	else
		AddText(brief->left_out, "latencies");
}

/* What pgbench says of a build, and what a candidate pays for its gains. */
static void
OfferPrices(Brief *brief, const Candidate *candidate)
{
	if (!candidate->in_server)
		OfferLines(brief, &brief->prices,
				   ListRealLoadResults(brief->findings, candidate->cells, false), "notes");
	OfferLines(brief, &brief->prices, ListPrices(brief->findings, candidate), "prices");
}

/* A command under its heading, for the end of the footer; NIL if there is none, or no room. */
static List *
OfferCommand(Brief *brief, const char *heading, DocumentItem *command, const char *kind)
{
	List *items = command ? list_make2(NewItem(ITEM_LINE, heading), command) : NIL;

	if (TakeRoom(brief, CountLines(items)))
		return items;
	AddText(brief->left_out, "%s", kind);
	return NIL;
}

/*
 * The decisive cells of other candidates join the table, the best first: of those that a
 * server has judged, or of the rest.  Returns the candidates for which there was room.
 */
static List *
OfferOthers(Brief *brief, bool in_server)
{
	List *joined = NIL;

	foreach_ptr (Candidate, other, brief->findings->candidates)
	{
		if (other == brief->findings->lead || other->standings.judged == 0 ||
			other->in_server != in_server)
			continue;
		if (!OfferTable(brief, list_concat_copy(brief->shown, other->decisive)))
			break;
		joined = lappend(joined, other);
	}
	return joined;
}

/* The cells that a headline may quote. */
static List *
NotableCells(const Candidate *lead)
{
	const Standings *s = &lead->standings;
	List *cells = NIL;

	foreach_ptr (StudyCell, cell, lead->cells)
		if (cell == s->best || cell == s->worst || cell == s->pipeline || cell == lead->weakest ||
			(cell == s->riskiest && cell->speedup < 1 - TOLERATED_LOSS))
			cells = lappend(cells, cell);
	return cells ? cells : list_make1(linitial(JudgedCells(lead->decisive)));
}

/* Of some cells, those cases on every machine, those with a worker on each CPU, and the slices. */
static List *
CentralCells(const Candidate *lead, const List *cells)
{
	List *notable = NotableCells(lead);
	List *central = NIL;

	foreach_ptr (StudyCell, cell, cells)
		if (cell->workers == cell->machine->focus || cell->study->real_load ||
			FindCell(notable, cell, BY_STUDY | BY_LOAD))
			central = lappend(central, cell);
	return central;
}

/* A line for each machine.  Those with one description share a line. */
static List *
ListMachines(const Findings *findings)
{
	List *descriptions = NIL;
	List *texts = NIL;

	foreach_ptr (Machine, machine, findings->machines)
		descriptions = AppendNewText(descriptions, machine->description);
	if (list_length(findings->machines) == 1)
		return descriptions;

	foreach_ptr (char, description, descriptions)
	{
		List *names = NIL;

		CHECK_FOR_INTERRUPTS();
		foreach_ptr (Machine, machine, findings->machines)
			if (strcmp(machine->description, description) == 0)
				names = lappend(names, machine->name);
		AddText(texts, "%s: %s", Joined(names, ", "), description);
	}
	return texts;
}

/* *further_notes is set to what is left out, and has no other place in the report. */
DocumentSection *
BuildBrief(const Findings *findings, List **further_notes)
{
	const Candidate *lead = findings->lead;
	DocumentSection *section = NewSection("Conclusion");
	Brief brief = {findings, .shown = lead ? NotableCells(lead) : NIL};
	List *cells = lead ? list_copy(lead->cells) : NIL; /* all that the table is to have */
	List *others = NIL;
	List *patch;
	List *repeat;
	bool whole;

	brief.top = list_make1(NewItem(ITEM_PARAGRAPH, Headline(findings, brief.shown)));
	brief.room = BRIEF_LINES - SPARE_LINES - CountLines(brief.top);
	if (lead)
		(void) OfferTable(&brief, brief.shown);
	OfferLines(&brief, &brief.cautions, ListCautions(findings), "cautions");
	patch = OfferCommand(&brief, "To make it a patch for the source in DIR:", PatchItem(findings),
						 "the patch");

	/* What a server says of all strategies comes before what the hammer says of the best. */
	if (lead && lead->in_server)
	{
		if (OfferTable(&brief, lead->decisive))
			others = OfferOthers(&brief, true);
		OfferPasses(&brief, lead->standings.best ? lead->standings.best : llast(lead->decisive));
	}
	OfferLines(&brief, &brief.notes, findings->settings, "settings");
	OfferLines(&brief, &brief.notes, ListClientNotes(findings), "notes");
	OfferLines(&brief, &brief.prices, findings->waits, "notes");
	if (lead)
	{
		OfferPrices(&brief, lead);
		if (lead->in_server)
			OfferLines(&brief, &brief.notes, findings->remarks, "notes");
		foreach_ptr (Candidate, other, others)
			cells = list_concat(cells, other->cells);
		(void) OfferTable(&brief, CentralCells(lead, cells));
	}
	OfferLines(&brief, &brief.footer, ListMachines(findings), "machines");

	/* The hammer's other cases would crowd out the command and the notes on a server. */
	whole = lead && (list_length(brief.shown) == list_length(cells) ||
					 (!lead->in_server && OfferTable(&brief, cells)));
	if (lead && lead->in_server && !findings->hardly_waits)
		OfferLines(&brief, &brief.prices, ListRealLoadResults(findings, lead->cells, false),
				   "notes");
	repeat =
		OfferCommand(&brief, "To repeat:", RepeatItem(findings, "spinstress_brief"), "the command");
	OfferLines(&brief, &brief.notes, ListNotes(findings), "notes");
	if (!lead || !lead->in_server)
		OfferLines(&brief, &brief.notes, findings->remarks, "notes");
	OfferLines(&brief, &brief.notes, ListOpen(findings), "notes");
	if (whole)
		others = list_concat(others, OfferOthers(&brief, false));
	else if (lead)
		AddText(brief.left_out, "cases");
	foreach_ptr (Candidate, other, others)
		OfferPrices(&brief, other);
	OfferLines(&brief, &brief.notes, ListOthers(findings, brief.shown), "candidates");
	OfferLines(&brief, &brief.notes, ListWinner(findings), "notes");

	if (brief.left_out)
	{
		char *text = psprintf("More in the report: %s.", Joined(brief.left_out, ", "));

		brief.notes = lappend(brief.notes, NewItem(ITEM_LINE, Shortened(text, REPORT_WIDTH)));
	}
	section->items = list_concat(brief.top, brief.passes);
	AddParagraph(section, list_concat(list_concat(brief.cautions, brief.prices), brief.notes));
	AddParagraph(section, list_concat(list_concat(brief.footer, repeat), patch));
	*further_notes = brief.refused;
	return section;
}

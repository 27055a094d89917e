/*-------------------------------------------------------------------------
 *
 * report.c
 *	  The full report: the conclusion, and then all that it rests on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "facts/machine.h"
#include "report/report.h"
#include "report/words.h"

/* A table has a cell for each line and column, even if most are empty, so wider ones are split. */
#define COUNTS_PER_GRID 16
#define MACHINES_PER_TABLE 3

/*
 * For the page: the candidates of one study against some of its worker counts.  The
 * page draws the marks.
 */
static void
AddGrid(DocumentSection *section, const List *cells)
{
	const Study *study = FirstCell(cells)->study;
	List *counts = GroupCells(cells, BY_WORKERS);
	DocumentItem *grid = AddItem(section, ITEM_GRID, StudyTitle(study));
	TableLine *line = AddLine(grid, psprintf("%ss", study->worker));

	foreach_ptr (List, count, counts)
		AddCell(line, psprintf("%d", FirstCell(count)->workers), NULL);

	foreach_ptr (List, row, GroupCells(cells, BY_CANDIDATE))
	{
		line = AddLine(grid, FirstCell(row)->candidate->name);
		foreach_ptr (List, count, counts)
		{
			const StudyCell *cell = FindCell(row, linitial(count), BY_WORKERS);

			AddCell(line,
					cell ? psprintf("%s%s", RatioText(cell->speedup), cell->doubts ? " !" : "") :
						   NULL,
					cell ? VerdictClass(cell) : NULL);
		}
	}
}

static DocumentSection *
GridSection(const Findings *findings)
{
	DocumentSection *section = NewSection("Verdicts");

	foreach_ptr (Study, study, findings->studies)
	{
		List *counts = GroupCells(JudgedCells(study->cells), BY_WORKERS);

		for (int i = 0; i < list_length(counts); i += COUNTS_PER_GRID)
			AddGrid(section, JoinGroups(counts, i, COUNTS_PER_GRID));
	}
	return section;
}

/* It has speedups only, as the machines' costs cannot be compared. */
static DocumentSection *
SideBySideSection(const Findings *findings)
{
	DocumentSection *section = NewSection("Machines side by side");

	if (findings->lead == NULL)
		return section;
	AddItem(section, ITEM_PARAGRAPH, AgreementText(findings, true));
	AddSpeedupKey(section, findings, JudgedCells(findings->cells));

	foreach_ptr (List, cells, GroupCells(JudgedCells(findings->cells), BY_CANDIDATE | BY_STUDY))
	{
		List *machines = GroupCells(cells, BY_MACHINE);

		AddItem(section, ITEM_HEADING, CellName(linitial(cells), BY_CANDIDATE | BY_STUDY));
		for (int i = 0; i < list_length(machines); i += MACHINES_PER_TABLE)
			section->items =
				lappend(section->items, TableWithAxes(JoinGroups(machines, i, MACHINES_PER_TABLE),
													  BY_LOAD, BY_MACHINE, true));
	}
	return section;
}

static DocumentSection *
BulletSection(const char *title, const List *sentences)
{
	DocumentSection *section = NewSection(title);

	foreach_ptr (char, sentence, sentences)
		AddItem(section, ITEM_BULLET, sentence);
	return section;
}

static DocumentSection *
CommandSection(const char *title, DocumentItem *command)
{
	DocumentSection *section = NewSection(title);

	section->items = command ? list_make1(command) : NIL;
	return section;
}

static DocumentSection *
PlotsSection(const Findings *findings)
{
	DocumentSection *section = NewSection("Plots");

	foreach_ptr (Study, study, findings->studies)
	{
		DocumentItem *plots = AddItem(section, ITEM_PLOTS, StudyTitle(study));

		plots->findings = findings;
		plots->study = study;
	}
	return section;
}

/* What each candidate is, and its whole label if the name was cut. */
static List *
ListMeanings(const Findings *findings)
{
	List *sentences = NIL;

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		char *label = Printable(candidate->key, false);

		if (strncmp(candidate->name, label, strlen(label)) != 0)
			AddText(sentences, "%s is %s", candidate->name, label);
		if (candidate->phrase)
			AddText(sentences, "%s: %s.", candidate->name, candidate->phrase);
	}
	return sentences;
}

/* Each kind of warning once, with its remedy. */
static List *
ListWarningKinds(const Findings *findings)
{
	List *sums = NIL;
	List *sentences = NIL;
	int64 runs = 0;

	foreach_ptr (StudyCell, cell, findings->cells)
	{
		CHECK_FOR_INTERRUPTS();
		runs += cell->runs;
		foreach_ptr (RunWarning, warning, cell->warnings)
		{
			RunWarning *found = NULL;

			foreach_ptr (RunWarning, sum, sums)
				found = strcmp(sum->kind, warning->kind) == 0 ? sum : found;
			if (found)
				found->runs += warning->runs;
			else if (list_length(sums) < 100)
				sums =
					lappend(sums, memcpy(palloc(sizeof(RunWarning)), warning, sizeof(RunWarning)));
		}
	}

	foreach_ptr (RunWarning, sum, sums)
		AddText(sentences, "%s, in %lld of %s. For example: %s.", Capitalized(sum->kind),
				(long long) sum->runs, Counted(runs, "run"), sum->example);
	return sentences;
}

static DocumentSection *
MachineSection(const Findings *findings)
{
	bool several = list_length(findings->machines) > 1;
	DocumentSection *section = NewSection(several ? "Machines" : "Machine");

	foreach_ptr (Machine, machine, findings->machines)
	{
		DocumentItem *facts;

		AddItem(section, ITEM_PARAGRAPH,
				several ? psprintf("%s: %s", machine->name, machine->description) :
						  machine->description);
		facts = machine->facts ? AddItem(section, ITEM_FACTS, NULL) : NULL;
		foreach_ptr (Fact, fact, machine->facts)
			AddCell(AddLine(facts, fact->name), fact->value, NULL);
	}
	return section;
}

/* A list of sections, of which some may be empty. */
List *
BuildReport(const Findings *findings)
{
	List *prices = NIL;
	List *notes;
	List *sections = list_make1(BuildBrief(findings, &notes));

	foreach_ptr (Candidate, candidate, findings->candidates)
		prices = list_concat(prices, ListPrices(findings, candidate));

	sections = lappend(sections, BulletSection("Further notes", notes));
	sections = lappend(sections, list_length(findings->machines) > 1 ? SideBySideSection(findings) :
																	   GridSection(findings));
	sections = lappend(sections, BulletSection("Prices", prices));
	sections =
		lappend(sections, BulletSection("Under a real load",
										ListRealLoadResults(findings, findings->cells, true)));
	sections = lappend(sections, PassesSection(findings));
	sections = list_concat(sections, findings->sections);
	sections = lappend(sections, BulletSection("Candidates", ListMeanings(findings)));
	sections = lappend(sections, PlotsSection(findings));
	sections = lappend(sections, TablesSection(findings));
	sections = lappend(sections, BulletSection("Warnings", ListWarningKinds(findings)));
	sections = lappend(sections, MachineSection(findings));
	sections =
		lappend(sections, CommandSection("To repeat", RepeatItem(findings, "spinstress_report")));
	return lappend(sections, CommandSection("To make it a patch", PatchItem(findings)));
}

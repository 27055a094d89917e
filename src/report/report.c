/*-------------------------------------------------------------------------
 *
 * report.c
 *	  The full report: the conclusion, and then all that it rests on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "facts/machine.h"
#include "report/answer.h"
#include "report/cells.h"
#include "report/prices.h"
#include "report/report.h"
#include "report/verdicts.h"
#include "report/words.h"
#include "shared/texts.h"

/* A table has a cell for each line and column, even if most are empty, so wider ones are split. */
#define COUNTS_PER_GRID 16
#define SITES_PER_TABLE 6

static char *
StudyTitle(const Study *study)
{
	bool has_options = strchr(study->workload, '=') != NULL;

	return psprintf("%s: %s%s", study->name, study->gist, has_options ? psprintf(" (%s)", study->workload) : "");
}

/* The page draws the verdict's mark itself. */
static void
AddGridCell(TableLine *line, const StudyCell *cell)
{
	if (cell && cell->verdict != VERDICT_NONE)
		AddCell(line, psprintf("%s%s", RatioText(cell->speedup), cell->doubts ? " !" : ""), VerdictClass(cell));
	else
		AddCell(line, NULL, NULL);
}

/* For the page: the rivals of some cells of one study, against their worker counts. */
static void
AddGrid(DocumentSection *section, const List *cells)
{
	const StudyCell *first = linitial(cells);
	List *counts = ListCounts(cells);
	List *rivals = ListContenders(cells);
	DocumentItem *grid = AddItem(section, ITEM_GRID, StudyTitle(first->study));
	TableLine *line = AddLine(grid, psprintf("%ss", first->study->worker));
	ListCell *rival;
	ListCell *count;

	foreach (count, counts)
		AddCell(line, psprintf("%d", lfirst_int(count)), NULL);

	foreach (rival, rivals)
	{
		line = AddLine(grid, ((Contender *) lfirst(rival))->name);
		foreach (count, counts)
			AddGridCell(line, FindCell(lfirst(rival), first->site, first->study, lfirst_int(count)));
	}
}

static DocumentSection *
GridSection(const Findings *findings)
{
	DocumentSection *section = NewSection("Verdicts");
	ListCell *each;

	foreach (each, findings->studies)
	{
		List *cases = GroupCells(JudgedCells(((Study *) lfirst(each))->cells), SameCase);

		for (int i = 0; i < list_length(cases); i += COUNTS_PER_GRID)
			AddGrid(section, JoinGroups(cases, i, COUNTS_PER_GRID));
	}
	return section;
}

/* One table for the cells of a few machines.  It has a line only where one of them has a verdict. */
static void
AddSideBySide(DocumentSection *section, List *cells)
{
	List *sites = GroupCells(cells, SameSite);
	DocumentItem *table = AddItem(section, ITEM_TABLE, NULL);
	TableLine *line = AddLine(table, "");
	List *cases;
	ListCell *each;
	ListCell *rival;
	ListCell *site;

	foreach (site, sites)
		AddCell(line, psprintf("%s  ", ((StudyCell *) linitial(lfirst(site)))->site->name), NULL);

	list_sort(cells, CompareByCase);
	cases = GroupCells(cells, SameCase);
	foreach (each, cases)
	{
		const StudyCell *first = linitial(lfirst(each));
		List *rivals = ListContenders(lfirst(each));

		AddLine(table, psprintf("%s, %s", first->study->name, Counted(first->workers, first->study->worker)));
		foreach (rival, rivals)
		{
			line = AddLine(table, ((Contender *) lfirst(rival))->name);
			foreach (site, sites)
				AddVerdictCell(line, FindCell(lfirst(rival), ((StudyCell *) linitial(lfirst(site)))->site, first->study, first->workers), true);
		}
	}
}

/* It has speedups only, as the machines' costs cannot be compared. */
static DocumentSection *
SideBySideSection(const Findings *findings)
{
	DocumentSection *section = NewSection("Machines side by side");
	List *sites = GroupCells(JudgedCells(findings->cells), SameSite);

	if (sites)
		AddItem(section, ITEM_PARAGRAPH,
				psprintf("Speedup over %s on the same machine, with its interval: %s.", BaselineName(findings), MarksText(findings->cells)));
	for (int i = 0; i < list_length(sites); i += SITES_PER_TABLE)
		AddSideBySide(section, JoinGroups(sites, i, SITES_PER_TABLE));
	return section;
}

/*
 * What passing the CPU count does.  The yardstick is the most workers that had
 * a CPU each, since what is lost on the way there is lost to contention.
 */
static char *
CrowdingText(const List *cells)
{
	const StudyCell *last = llast(cells);
	const Study *study = last->study;
	List *contenders = ListContenders(cells);
	List *shares = NIL;
	int roomy = 0;
	ListCell *each;

	foreach (each, cells)
		if (!((StudyCell *) lfirst(each))->crowded)
			roomy = ((StudyCell *) lfirst(each))->workers;

	foreach (each, contenders)
	{
		const Contender *contender = lfirst(each);
		const StudyCell *before = FindCell(contender, last->site, study, roomy);
		const StudyCell *after = FindCell(contender, last->site, study, last->workers);
		double kept = before && after ? 100 * before->median / after->median : NAN;

		if (kept < 1e6)
			shares = lappend(shares, kept < 1 ? psprintf("%s under 1%%", contender->name) :
												psprintf("%s %.0f%%", contender->name, kept));
	}

	if (!last->crowded || shares == NIL)
		return NULL;
	return psprintf("Throughput with %s, more than there are CPUs, as a share of that with %d: %s.",
					Counted(last->workers, study->worker), roomy, Joined(shares, ", "));
}

/* A block's heading has what holds for all its runs: too few CPUs, and the baseline's warnings. */
static char *
BlockHeading(const StudyCell *first)
{
	List *notes = first->base ? first->base->doubts : NIL;

	return psprintf("%s%s%s", Counted(first->workers, first->study->worker),
					first->crowded ? " (more than CPUs, so this measures the scheduler too)" : "",
					notes ? psprintf(" ! %s: %s", first->base->contender->name, Joined(notes, ", ")) : "");
}

/* What weakens one verdict, beyond what its heading says. */
static char *
CellNote(const StudyCell *cell)
{
	List *said = cell->base ? cell->base->doubts : NIL;
	List *notes = NIL;
	ListCell *each;

	foreach (each, cell->warnings)
	{
		const RunWarning *warning = lfirst(each);

		if (warning->weakens && !HasText(said, warning->kind))
			notes = lappend(notes, psprintf("%s in %lld of %s", warning->kind, (long long) warning->runs, Counted(cell->runs, "run")));
	}
	if (cell->pipeline)
		notes = lappend(notes, pstrdup("a few cycles, from the CPU's pipeline and not the lock"));
	if (cell->no_verdict && cell->study->baseline)
		notes = lappend(notes, psprintf("no verdict: %s", cell->no_verdict));
	return notes ? Joined(notes, "; ") : NULL;
}

static DocumentItem *
AddTable(DocumentSection *section, const char *const *headers)
{
	DocumentItem *table = AddItem(section, ITEM_TABLE, NULL);
	TableLine *line = AddLine(table, *headers);

	while (*++headers)
		AddCell(line, *headers, NULL);
	return table;
}

static void
AddTables(DocumentSection *section, const List *cells)
{
	static const char *const cost_headers[] = {"cost", "n", "mean", "+/- sd", "median", "speedup", "interval", "verdict", NULL};
	static const char *const other_headers[] = {"behaviour", "ops/s", "spin/op", "sleep/op", "switch/s", "fair", "p99.9", "longest", NULL};
	DocumentItem *costs = AddTable(section, cost_headers);
	DocumentItem *others = AddTable(section, other_headers);
	const StudyCell *previous = NULL;
	ListCell *each;

	foreach (each, cells)
	{
		const StudyCell *cell = lfirst(each);
		const char *verdict = cell->base == cell ? "baseline" : VerdictNames[cell->verdict];
		TableLine *line;

		if (previous == NULL || previous->workers != cell->workers)
		{
			AddLine(costs, BlockHeading(cell));
			AddLine(others, Counted(cell->workers, cell->study->worker));
		}
		previous = cell;

		line = AddLine(costs, cell->contender->name);
		AddCell(line, psprintf("%d", cell->n), NULL);
		AddCell(line, NanosecondsText(cell->mean), NULL);
		AddCell(line, NanosecondsText(cell->stddev), NULL);
		AddCell(line, NanosecondsText(cell->median), NULL);
		AddCell(line, RatioText(cell->speedup), NULL);
		AddCell(line, IntervalText(cell), NULL);
		AddCell(line, cell->verdict == VERDICT_OPEN ? "open" : verdict, verdict);
		line->note = CellNote(cell);

		line = AddLine(others, cell->contender->name);
		AddCell(line, NumberText(1e9 / cell->median), NULL);
		AddCell(line, NumberText(cell->spins), NULL);
		AddCell(line, NumberText(cell->sleeps), NULL);
		AddCell(line, NumberText(cell->switches), NULL);
		AddCell(line, FairnessText(cell->fairness), NULL);
		AddCell(line, NanosecondsText(cell->wait_p999), NULL);
		AddCell(line, NanosecondsText(cell->longest_wait), NULL);
	}
}

/* The readers and the writers apart, if any of these cells had both. */
static void
AddSidesTable(DocumentSection *section, const List *cells)
{
	static const char *const headers[] = {"sides", "reads/s", "speedup", "longest", "writes/s", "speedup", "longest", NULL};
	DocumentItem *table = NULL;
	const StudyCell *previous = NULL;
	ListCell *each;

	foreach (each, cells)
	{
		const StudyCell *cell = lfirst(each);
		TableLine *line;

		if (!HasSides(cell))
			continue;
		if (table == NULL)
			table = AddTable(section, headers);
		if (previous == NULL || previous->workers != cell->workers)
			AddLine(table, Counted(cell->workers, cell->study->worker));
		previous = cell;

		line = AddLine(table, cell->contender->name);
		for (int mode = MODE_READ; mode >= MODE_WRITE; mode--)
		{
			AddCell(line, NumberText(cell->sides[mode].ops_per_s), NULL);
			AddCell(line, RatioText(SideSpeedup(cell, mode)), NULL);
			AddCell(line, NanosecondsText(cell->sides[mode].wait_max), NULL);
		}
	}

	if (table)
		AddItem(section, ITEM_NOTE, "Readers and writers apart, over all runs: these speedups have no interval, "
									"and longest is the longest wait in any run.");
}

static bool
SameTable(const StudyCell *a, const StudyCell *b)
{
	return SameSite(a, b) && SameStudy(a, b);
}

static DocumentSection *
TablesSection(const Findings *findings)
{
	DocumentSection *section = NewSection("Tables");
	List *tables = GroupCells(findings->cells, SameTable);
	ListCell *each;

	AddItem(section, ITEM_PARAGRAPH,
			"Cost is the elapsed time per operation, over n runs. Speedup is the median over paired rounds, "
			"above 1 if faster than the baseline. One machine's intervals hold together with 95% confidence. "
			"Fairness is 1 if even; p99.9 and longest are the median run's waits for the lock. "
			"A microbenchmark measures the lock alone, so confirm any gain under a real load.");

	foreach (each, tables)
	{
		const List *cells = lfirst(each);
		const StudyCell *first = linitial(cells);
		char *title = StudyTitle(first->study);
		char *crowding = CrowdingText(cells);

		AddItem(section, ITEM_HEADING, list_length(findings->sites) > 1 ? psprintf("On %s, %s", first->site->name, title) : title);
		AddTables(section, cells);
		AddSidesTable(section, cells);
		if (crowding)
			AddItem(section, ITEM_PARAGRAPH, crowding);
	}
	return section;
}

static DocumentSection *
BulletSection(const char *title, const List *sentences)
{
	DocumentSection *section = NewSection(title);
	ListCell *each;

	foreach (each, sentences)
		AddItem(section, ITEM_BULLET, lfirst(each));
	return section;
}

static DocumentSection *
PlotsSection(const Findings *findings)
{
	DocumentSection *section = NewSection("Plots");
	ListCell *each;

	foreach (each, findings->studies)
	{
		DocumentItem *plots = AddItem(section, ITEM_PLOTS, StudyTitle(lfirst(each)));

		plots->findings = findings;
		plots->study = lfirst(each);
	}
	return section;
}

/* Each kind of warning once, with its remedy. */
static List *
ListWarningKinds(const Findings *findings)
{
	List *kinds = NIL;
	List *sentences = NIL;
	int64 runs = 0;
	ListCell *each;
	ListCell *one;
	ListCell *kind;

	foreach (each, findings->cells)
	{
		CHECK_FOR_INTERRUPTS();
		runs += ((StudyCell *) lfirst(each))->runs;
		foreach (one, ((StudyCell *) lfirst(each))->warnings)
		{
			const RunWarning *warning = lfirst(one);
			RunWarning *sum = NULL;

			foreach (kind, kinds)
				if (strcmp(((RunWarning *) lfirst(kind))->kind, warning->kind) == 0)
					sum = lfirst(kind);
			if (sum)
				sum->runs += warning->runs;
			else if (list_length(kinds) < 100)
				kinds = lappend(kinds, memcpy(palloc(sizeof(RunWarning)), warning, sizeof(RunWarning)));
		}
	}

	foreach (kind, kinds)
	{
		const RunWarning *sum = lfirst(kind);

		sentences = lappend(sentences, psprintf("%s, in %lld of %s. For example: %s.", Capitalized(sum->kind),
												(long long) sum->runs, Counted(runs, "run"), sum->example));
	}
	return sentences;
}

static DocumentSection *
MachineSection(const Findings *findings)
{
	bool several = list_length(findings->sites) > 1;
	DocumentSection *section = NewSection(several ? "Machines" : "Machine");
	ListCell *each;
	ListCell *fact;

	foreach (each, findings->sites)
	{
		const Site *site = lfirst(each);
		const char *description = site->description ? site->description : "Not recorded in these rows.";
		DocumentItem *facts;

		AddItem(section, ITEM_PARAGRAPH, several ? psprintf("%s: %s", site->name, description) : description);
		if (site->facts == NIL)
			continue;
		facts = AddItem(section, ITEM_FACTS, NULL);
		foreach (fact, site->facts)
			AddCell(AddLine(facts, ((Fact *) lfirst(fact))->name), ((Fact *) lfirst(fact))->value, NULL);
	}
	return section;
}

static DocumentSection *
RepeatSection(const Findings *findings)
{
	DocumentSection *section = NewSection("To repeat");
	const char *sql = findings->command ? NULL : RepeatSql(findings, "spinstress_report");

	if (findings->command)
		AddItem(section, ITEM_VERBATIM, findings->command);
	else if (sql)
		AddItem(section, ITEM_PARAGRAPH, sql);
	return section;
}

/* A list of sections, of which some may be empty. */
List *
BuildReport(const Findings *findings)
{
	List *sections = list_make2(BuildBrief(findings),
								list_length(findings->sites) > 1 ? SideBySideSection(findings) : GridSection(findings));

	sections = lappend(sections, BulletSection("Prices", ListPrices(findings, findings->rivals, list_length(findings->rivals))));
	sections = lappend(sections, BulletSection("Under a real load", ListRealLoadFindings(findings, true)));
	sections = list_concat(sections, findings->sections);
	sections = lappend(sections, PlotsSection(findings));
	sections = lappend(sections, TablesSection(findings));
	sections = lappend(sections, BulletSection("Warnings", ListWarningKinds(findings)));
	sections = lappend(sections, MachineSection(findings));
	return lappend(sections, RepeatSection(findings));
}

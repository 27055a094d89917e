/*-------------------------------------------------------------------------
 *
 * prices.c
 *	  What a candidate pays for its throughput.
 *
 * A verdict is on the sum of all workers' acquisitions.  It says nothing of how
 * those were shared out, or of how long anybody waited.  The worst case of each
 * such price is looked for on its own, so that a mild one cannot hide another.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "stats/tolerance.h"
#include "report/report.h"

#define FAIRNESS_ROUNDING 0.005

/*
 * The figures of readers and writers are totals with no interval, so they have to
 * differ clearly.
 */
#define MODE_KEEPS 0.9

static const char *const ModeNames[ACCESS_MODES] = {
	[MODE_READ] = "readers", [MODE_WRITE] = "writers"};

/* The worst case of one price. */
typedef struct Price
{
	char *what;
	char *(*text)(double figure);
	const Cell *cell; /* NULL if there is no such price */
	double figure;
	double baseline;
	double amount;
} Price;

static bool
HasBaseline(const Cell *cell)
{
	return cell->test.verdict != VERDICT_NONE && cell->base != NULL;
}

static bool
WaitsTooLong(const Cell *cell)
{
	return WaitsClearlyLonger(cell->own.longest_wait, cell->base->own.longest_wait_q3);
}

/* Where a longest wait is not known, the clients' latency has to tell. */
static bool
AnswersTooLate(const Cell *cell)
{
	return isnan(cell->own.longest_wait - cell->base->own.longest_wait) &&
		   WaitsClearlyLonger(cell->latency_p99, cell->base->latency_p99);
}

/*
 * Is its typical run clearly worse for some worker than even the worse quarter of the
 * baseline's?
 */
bool
Starves(const Cell *cell)
{
	return HasBaseline(cell) &&
		   (IsClearlyLessFair(cell->own.fairness, cell->base->own.fairness_q1) ||
			WaitsTooLong(cell) || AnswersTooLate(cell));
}

/* Name the readers or the writers if they lose where the sum shows no loss; otherwise NULL. */
const char *
PayingMode(const Cell *cell)
{
	for (int mode = 0; mode < ACCESS_MODES; mode++)
		if (cell->test.verdict != VERDICT_SLOWER && cell->modes[mode].speedup < MODE_KEEPS)
			return ModeNames[mode];
	return NULL;
}

static void
NotePrice(Price *price, const Cell *cell, double figure, double baseline, double amount)
{
	if (price->cell == NULL || amount > price->amount)
		*price = (Price){price->what, price->text, cell, figure, baseline, amount};
}

static void
NoteWinnersPrices(Price *fairness, Price *wait, Price *latency, const Cell *cell)
{
	const Cell *base = cell->base;

	/* The scheduler favours some clients in any short run, which a long one evens out. */
	if (cell->batch->real_load ?
			IsClearlyLessFair(cell->own.fairness, base->own.fairness) :
			cell->own.fairness < base->own.fairness - FAIRNESS_ROUNDING &&
				strcmp(FairnessText(cell->own.fairness), FairnessText(base->own.fairness)) != 0)
		NotePrice(fairness, cell, cell->own.fairness, base->own.fairness,
				  base->own.fairness - cell->own.fairness);

	/* Longest waits vary much from run to run, so a small difference takes a paired test. */
	if (cell->own.longest_wait > base->own.longest_wait &&
		(cell->own.waits_longer || WaitsTooLong(cell)))
		NotePrice(wait, cell, cell->own.longest_wait, base->own.longest_wait,
				  cell->own.longest_wait - base->own.longest_wait);
	if (AnswersTooLate(cell))
		NotePrice(latency, cell, cell->latency_p99, base->latency_p99,
				  cell->latency_p99 - base->latency_p99);
}

static void
NoteModePrices(Price *throughput, Price *wait, const Cell *cell, AccessMode mode)
{
	ModeFigures own = cell->modes[mode];
	ModeFigures base = cell->base->modes[mode];

	if (cell->modes[mode].speedup < MODE_KEEPS)
		NotePrice(throughput, cell, own.ops_per_s, base.ops_per_s, -cell->modes[mode].speedup);
	if (WaitsClearlyLonger(own.wait_max, base.wait_max))
		NotePrice(wait, cell, own.wait_max, base.wait_max, own.wait_max - base.wait_max);
}

static char *
RateText(double rate)
{
	return psprintf("%s/s", isfinite(rate) ? NumberText(rate) : "?");
}

/*
 * List a candidate's prices in some of its cells, as rows of a table.  A winner's count in every
 * case, and those of readers or writers wherever the verdict does not already show a loss.
 */
static List *
ListPrices(const Findings *findings, const Candidate *candidate, const List *cells)
{
	Price prices[] = {
		{"writers get", RateText},		  {"writers wait up to", NanosecondsText},
		{"readers get", RateText},		  {"readers wait up to", NanosecondsText},
		{"fairness", FairnessText},		  {"longest wait", NanosecondsText},
		{"p99 latency", NanosecondsText},
	};
	List *rows = NIL;

	foreach_ptr (Cell, cell, cells)
	{
		CHECK_FOR_INTERRUPTS();
		if (HasBaseline(cell) && cell->test.verdict != VERDICT_SLOWER)
		{
			NoteModePrices(&prices[0], &prices[1], cell, MODE_WRITE);
			NoteModePrices(&prices[2], &prices[3], cell, MODE_READ);
		}
		if (HasBaseline(cell) && candidate->standings.best && cell->workers > 1)
			NoteWinnersPrices(&prices[4], &prices[5], &prices[6], cell);
	}

	for (const Price *price = prices; price < prices + lengthof(prices); price++)
		if (price->cell)
			AddRow(rows, list_make4(price->what, price->text(price->figure),
									price->text(price->baseline), CaseName(findings, price->cell)));
	return rows;
}

/* Say in a sentence what the lead pays in the cases that decide, and who else does; NULL if nobody
 * does. */
char *
PricesText(const Findings *findings)
{
	List *own = NIL;
	List *others = NIL;

	foreach_ptr (Candidate, candidate, findings->candidates)
		foreach_ptr (TableRow, row,
					 ListPrices(findings, candidate,
								findings->lead && findings->lead->in_server ?
									RealLoadCells(candidate->cells) :
									candidate->cells))
			if (candidate == findings->lead)
				AddText(own, "%s %s instead of %s (%s)", EntryOf(row, 0), EntryOf(row, 1),
						EntryOf(row, 2), EntryOf(row, 3));
			else
				others = list_append_unique_ptr(others, candidate->name);
	if (own == NIL && others == NIL)
		return NULL;
	return psprintf("%s%s%s",
					TextIf(own, "Costs of %s: %s.", findings->lead->name, Joined(own, "; ")),
					own && others ? " " : "",
					TextIf(others, "The report shows the costs of %s.", Enumerated(others, 3)));
}

void
AddPrices(Document *document, const Findings *findings)
{
	List *table = list_make1(NewRow(list_make4("", "candidate", "baseline", "worst case")));

	foreach_ptr (Candidate, candidate, findings->candidates)
	{
		List *rows = ListPrices(findings, candidate, candidate->cells);

		table =
			rows ? list_concat(lappend(table, NewRow(list_make1(candidate->name))), rows) : table;
	}
	BeginSection(document, "Costs");
	if (list_length(table) > 1)
		AddTable(document, table);
}

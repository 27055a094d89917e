/*-------------------------------------------------------------------------
 *
 * prices.c
 *	  What a contender pays for its throughput.
 *
 * A verdict is on the sum of all workers' acquisitions.  It says nothing of how
 * those were shared out, or of how long anybody waited.  The worst case of each
 * such price is looked for on its own, so that a mild one cannot hide another.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "experiment/tolerance.h"
#include "report/prices.h"
#include "report/verdicts.h"
#include "report/words.h"
#include "shared/median.h"

#define FAIRNESS_ROUNDING 0.005

/* The sides' figures are totals with no interval, so they have to differ clearly. */
#define SIDE_KEEPS 0.9

static const char *const SideNames[ACCESS_MODES] = {[MODE_READ] = "readers", [MODE_WRITE] = "writers"};

/* The worst case of one price. */
typedef struct Worst
{
	const StudyCell *cell; /* NULL if there is no such price */
	double amount;
} Worst;

typedef struct Prices
{
	const Contender *contender;
	Worst fairness;
	Worst wait;
	Worst side_share[ACCESS_MODES];
	Worst side_wait[ACCESS_MODES];
	double severity; /* the logarithm of the greatest factor by which anything got worse */
	bool contended;	 /* it is a winner that had to share the lock somewhere */
	bool untimed;
	char *text;
} Prices;

static bool
HasBaseline(const StudyCell *cell)
{
	return cell->verdict != VERDICT_NONE && cell->base != NULL;
}

static bool
WaitsTooLong(const StudyCell *cell)
{
	return WaitsClearlyLonger(cell->longest_wait, cell->base->longest_wait_q3);
}

/* Is its typical run clearly worse for some worker than even the worse quarter of the baseline's? */
bool
Starves(const StudyCell *cell)
{
	return HasBaseline(cell) && (IsClearlyLessFair(cell->fairness, cell->base->fairness_q1) || WaitsTooLong(cell));
}

/* One side's throughput over its throughput with the baseline; NaN if unknown. */
double
SideSpeedup(const StudyCell *cell, AccessMode mode)
{
	return HasBaseline(cell) ? cell->sides[mode].ops_per_s / cell->base->sides[mode].ops_per_s : NAN;
}

/* The name of a side that loses throughput where the sum does not show a loss, or NULL. */
const char *
PayingSide(const StudyCell *cell)
{
	for (int mode = 0; mode < ACCESS_MODES; mode++)
		if (cell->verdict != VERDICT_SLOWER && SideSpeedup(cell, mode) < SIDE_KEEPS)
			return SideNames[mode];
	return NULL;
}

static void
NotePrice(Prices *prices, Worst *worst, const StudyCell *cell, double amount, double factor)
{
	if (worst->cell == NULL || amount > worst->amount)
		*worst = (Worst){cell, amount};
	prices->severity = fmax(prices->severity, log(factor));
}

static void
NoteWinnersPrices(Prices *prices, const StudyCell *cell)
{
	const StudyCell *base = cell->base;

	prices->contended = true;
	prices->untimed |= isnan(cell->longest_wait - base->longest_wait);
	if (cell->fairness < base->fairness - FAIRNESS_ROUNDING)
		NotePrice(prices, &prices->fairness, cell, base->fairness - cell->fairness, base->fairness / cell->fairness);

	/* Longest waits vary much from run to run, so a small difference takes a paired test. */
	if (cell->longest_wait > base->longest_wait && (cell->wait_verdict == VERDICT_SLOWER || WaitsTooLong(cell)))
		NotePrice(prices, &prices->wait, cell, cell->longest_wait - base->longest_wait, cell->longest_wait / base->longest_wait);
}

static void
NoteSidePrices(Prices *prices, const StudyCell *cell, AccessMode mode)
{
	double share = SideSpeedup(cell, mode);
	double wait = cell->sides[mode].wait_max;
	double base_wait = cell->base->sides[mode].wait_max;

	if (share < SIDE_KEEPS)
		NotePrice(prices, &prices->side_share[mode], cell, -share, 1 / share);
	if (WaitsClearlyLonger(wait, base_wait))
		NotePrice(prices, &prices->side_wait[mode], cell, wait - base_wait, wait / base_wait);
}

/* Add a clause, and its place unless the next has the same. */
static void
AddClause(const Findings *findings, List **clauses, const StudyCell **previous, const StudyCell *cell, char *text)
{
	if (*previous && *previous != cell)
		llast(*clauses) = psprintf("%s (%s)", (char *) llast(*clauses), PlaceText(findings, *previous));
	if (cell)
		*clauses = lappend(*clauses, text);
	*previous = cell;
}

/* NULL if there is no price. */
static char *
PricesText(const Findings *findings, const Prices *prices)
{
	const StudyCell *previous = NULL;
	const StudyCell *cell;
	List *clauses = NIL;

	for (int mode = 0; mode < ACCESS_MODES; mode++)
	{
		if ((cell = prices->side_share[mode].cell) != NULL)
			AddClause(findings, &clauses, &previous, cell,
					  psprintf("%s get %s acquisitions a second against %s", SideNames[mode],
							   NumberText(cell->sides[mode].ops_per_s), NumberText(cell->base->sides[mode].ops_per_s)));
		if ((cell = prices->side_wait[mode].cell) != NULL)
			AddClause(findings, &clauses, &previous, cell,
					  psprintf("%s waited up to %s against %s", SideNames[mode],
							   NanosecondsText(cell->sides[mode].wait_max), NanosecondsText(cell->base->sides[mode].wait_max)));
	}
	if ((cell = prices->fairness.cell) != NULL)
		AddClause(findings, &clauses, &previous, cell,
				  psprintf("fairness %s against %s", FairnessText(cell->fairness), FairnessText(cell->base->fairness)));
	if ((cell = prices->wait.cell) != NULL)
		AddClause(findings, &clauses, &previous, cell,
				  psprintf("a typical run's longest wait %s against %s",
						   NanosecondsText(cell->longest_wait), NanosecondsText(cell->base->longest_wait)));
	AddClause(findings, &clauses, &previous, NULL, NULL);

	return clauses ? psprintf("Price of %s: %s.", prices->contender->name, Joined(clauses, "; ")) : NULL;
}

/* A winner's prices count in every case.  A side's count wherever the verdict does not already show a loss. */
static Prices *
FindPrices(const Findings *findings, const Contender *contender)
{
	Prices *prices = palloc0(sizeof(Prices));
	ListCell *each;

	prices->contender = contender;
	foreach (each, contender->cells)
	{
		const StudyCell *cell = lfirst(each);

		CHECK_FOR_INTERRUPTS();
		if (!HasBaseline(cell))
			continue;
		if (contender->standings.best && cell->workers > 1)
			NoteWinnersPrices(prices, cell);
		for (int mode = 0; mode < ACCESS_MODES && cell->verdict != VERDICT_SLOWER; mode++)
			NoteSidePrices(prices, cell, mode);
	}
	prices->text = PricesText(findings, prices);
	return prices;
}

static int
CompareSeverity(const ListCell *a, const ListCell *b)
{
	const Prices *one = lfirst(a);
	const Prices *other = lfirst(b);
	int order = CompareDoubles(&other->severity, &one->severity);

	return order != 0 ? order : one->contender->number - other->contender->number;
}

/* Those whose prices belong in a conclusion.  A recommendation has no other winner to speak of. */
List *
ListPayers(const Findings *findings)
{
	return findings->recommended ? list_make1(unconstify(Contender *, findings->recommended)) : findings->rivals;
}

/* Sentences on what these contenders pay.  Only the dearest so many get figures, but all are accounted for. */
List *
ListPrices(const Findings *findings, const List *contenders, int most)
{
	List *all = NIL;
	List *sentences = NIL;
	List *others = NIL;
	List *clear = NIL;
	List *untimed = NIL;
	ListCell *each;

	foreach (each, contenders)
		all = lappend(all, FindPrices(findings, lfirst(each)));
	list_sort(all, CompareSeverity);

	foreach (each, all)
	{
		const Prices *prices = lfirst(each);
		char *name = unconstify(char *, prices->contender->name);

		if (prices->text && list_length(sentences) < most)
			sentences = lappend(sentences, prices->text);
		else if (prices->text)
			others = lappend(others, name);
		else if (prices->contended && !prices->untimed)
			clear = lappend(clear, name);
		if (prices->untimed)
			untimed = lappend(untimed, name);
	}

	if (others)
		sentences = lappend(sentences, psprintf("The report has the price of %s too.", Enumerated(others, most + 2)));
	if (clear)
		sentences = lappend(sentences, psprintf("No price in fairness or longest wait was shown for %s.", Enumerated(clear, most + 2)));
	if (untimed)
		sentences = lappend(sentences, psprintf("Not all waits of %s were timed, so they may hide a price.", Enumerated(untimed, most + 2)));
	return sentences;
}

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

#include "experiment/tolerance.h"
#include "report/report.h"
#include "report/words.h"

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
	const char *what;
	char *(*text)(double figure);
	const StudyCell *cell; /* NULL if there is no such price */
	double figure;
	double baseline;
	double amount;
} Price;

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

/*
 * Is its typical run clearly worse for some worker than even the worse quarter of the
 * baseline's?
 */
bool
Starves(const StudyCell *cell)
{
	return HasBaseline(cell) &&
		   (IsClearlyLessFair(cell->fairness, cell->base->fairness_q1) || WaitsTooLong(cell));
}

/* The throughput of readers or of writers, over theirs with the baseline; NaN if unknown. */
double
ModeSpeedup(const StudyCell *cell, AccessMode mode)
{
	return HasBaseline(cell) ? cell->modes[mode].ops_per_s / cell->base->modes[mode].ops_per_s :
							   NAN;
}

/* "readers" or "writers" if they lose throughput where the sum does not show a loss, or NULL. */
const char *
PayingMode(const StudyCell *cell)
{
	for (int mode = 0; mode < ACCESS_MODES; mode++)
		if (cell->verdict != VERDICT_SLOWER && ModeSpeedup(cell, mode) < MODE_KEEPS)
			return ModeNames[mode];
	return NULL;
}

static void
NotePrice(Price *price, const StudyCell *cell, double figure, double baseline, double amount)
{
	if (price->cell == NULL || amount > price->amount)
		*price = (Price){price->what, price->text, cell, figure, baseline, amount};
}

static void
NoteWinnersPrices(Price *fairness, Price *wait, const StudyCell *cell)
{
	const StudyCell *base = cell->base;

	/* The scheduler favours some clients in any short run, which a long one evens out. */
	if (cell->study->real_load ?
			IsClearlyLessFair(cell->fairness, base->fairness) :
			cell->fairness < base->fairness - FAIRNESS_ROUNDING &&
				strcmp(FairnessText(cell->fairness), FairnessText(base->fairness)) != 0)
		NotePrice(fairness, cell, cell->fairness, base->fairness, base->fairness - cell->fairness);

	/* Longest waits vary much from run to run, so a small difference takes a paired test. */
	if (cell->longest_wait > base->longest_wait &&
		(cell->wait_verdict == VERDICT_SLOWER || WaitsTooLong(cell)))
		NotePrice(wait, cell, cell->longest_wait, base->longest_wait,
				  cell->longest_wait - base->longest_wait);
}

static void
NoteModePrices(Price *throughput, Price *wait, const StudyCell *cell, AccessMode mode)
{
	ModeFigures own = cell->modes[mode];
	ModeFigures base = cell->base->modes[mode];

	if (ModeSpeedup(cell, mode) < MODE_KEEPS)
		NotePrice(throughput, cell, own.ops_per_s, base.ops_per_s, -ModeSpeedup(cell, mode));
	if (WaitsClearlyLonger(own.wait_max, base.wait_max))
		NotePrice(wait, cell, own.wait_max, base.wait_max, own.wait_max - base.wait_max);
}

static char *
RateText(double rate)
{
	return isfinite(rate) ? psprintf("%s/s", NumberText(rate)) : "-";
}

/*
 * A sentence for each price.  A winner's count in every case, and those of
 * readers or writers wherever the verdict does not already show a loss.
 */
List *
ListPrices(const Findings *findings, const Candidate *candidate)
{
	Price prices[] = {
		{"writers get", RateText},	{"writers wait up to", NanosecondsText},
		{"readers get", RateText},	{"readers wait up to", NanosecondsText},
		{"fairness", FairnessText}, {"longest wait", NanosecondsText},
	};
	List *sentences = NIL;

	foreach_ptr (StudyCell, cell, candidate->cells)
	{
		CHECK_FOR_INTERRUPTS();
		if (HasBaseline(cell) && cell->verdict != VERDICT_SLOWER)
		{
			NoteModePrices(&prices[0], &prices[1], cell, MODE_WRITE);
			NoteModePrices(&prices[2], &prices[3], cell, MODE_READ);
		}
		if (HasBaseline(cell) && candidate->standings.best && cell->workers > 1)
			NoteWinnersPrices(&prices[4], &prices[5], cell);
	}

	for (const Price *price = prices; price < prices + lengthof(prices); price++)
		if (price->cell)
			AddText(sentences, "Price of %s: %s %s, not %s (%s).", candidate->name, price->what,
					price->text(price->figure), price->text(price->baseline),
					CaseName(findings, price->cell));
	return sentences;
}

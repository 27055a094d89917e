/*-------------------------------------------------------------------------
 *
 * open.c
 *	  Says how many verdicts are open, and how long it would take to decide most of them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "report/report.h"
#include "report/words.h"
#include "shared/median.h"

/* We aim at this share of them, so as to get over half even with some bad luck. */
#define MOST_VERDICTS 0.7

/* An experiment also spends time between its runs, and on verdicts that it does not decide. */
#define TIME_FACTOR 1.5

/* A run under pgbench also has its lead-ins, and its part in a restart of the server. */
#define SLICE_FACTOR 1.6

/* That of a build has a start and a warm-up to itself. */
#define BUILD_START_SECONDS 0.25

/*
 * About how many seconds an experiment would take that decides most of the verdicts that
 * are open here; not finite if there is no telling.  It makes all these runs again, and
 * then the schedule gives no verdict more than the dearest of that majority takes.
 */
static double
SecondsToDecide(const Findings *findings)
{
	double *lacking = palloc(list_length(findings->cells) * sizeof(double));
	double seconds = 0;
	int open = 0;

	foreach_ptr (StudyCell, cell, findings->cells)
	{
		double taken = cell->seconds * (cell->study->real_load ? SLICE_FACTOR : 1);

		if (strcmp(cell->strategy, "pgbench") == 0)
			taken += BUILD_START_SECONDS * (double) cell->runs;
		seconds += taken;

		/* A pair is two runs.  A time that is unknown counts as endless. */
		if (Finding(cell) == VERDICT_OPEN)
			lacking[open++] = fmin(2 * cell->pairs_lacking * taken / (double) cell->runs, INFINITY);
	}

	qsort(lacking, open, sizeof(double), CompareDoubles);
	for (int i = 0; i < open; i++)
		seconds += lacking[Min(i, (int) ceil(MOST_VERDICTS * open) - 1)];
	return TIME_FACTOR * seconds;
}

/* A search, or several machines, have no one time limit that decides their verdicts. */
static char *
HowToDecide(const Findings *findings)
{
	double seconds = SecondsToDecide(findings);

	if (isnan(findings->standings.riskiest->ci_low) &&
		!findings->standings.riskiest->study->real_load)
		return "Too few rounds were made";
	if (findings->tuning || list_length(findings->machines) > 1 ||
		!(seconds > 0 && isfinite(seconds)))
		return "More rounds may decide more";
	if (seconds > (double) MAX_DURATION / NS_PER_SEC)
		return "Deciding most would take over an hour";
	if (seconds > 90)
		return psprintf("About %.0f min in all would decide most", ceil(seconds / 60));
	return psprintf("About %.0f s in all would decide most",
					seconds > 10 ? 10 * ceil(seconds / 10) : ceil(seconds));
}

/* A sentence on the open verdicts, if there are any that are worth deciding. */
List *
ListOpen(const Findings *findings)
{
	const Standings *all = &findings->standings;

	if (all->riskiest == NULL || findings->hardly_waits)
		return NIL;
	return list_make1(psprintf("Open: %d of %s. %s.", all->counts[VERDICT_OPEN],
							   Counted(all->judged, "verdict"), HowToDecide(findings)));
}

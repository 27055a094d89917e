/*-------------------------------------------------------------------------
 *
 * rules.c
 *	  The rules that the statistics in SQL share with the code in C.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "experiment/design.h"
#include "experiment/evidence.h"
#include "leader/warnings.h"
#include "sql/arguments.h"
#include "sql/rows.h"

PG_FUNCTION_INFO_V1(spinstress_default_test);
PG_FUNCTION_INFO_V1(spinstress_check_test);
PG_FUNCTION_INFO_V1(spinstress_resolution);
PG_FUNCTION_INFO_V1(spinstress_pairs_lacking);
PG_FUNCTION_INFO_V1(spinstress_judge_totals);
PG_FUNCTION_INFO_V1(spinstress_weakens);

/* _spinstress_default_test() returns margin and alpha. */
Datum
spinstress_default_test(PG_FUNCTION_ARGS)
{
	StressRow row = {0};

	PutFloat(&row, DEFAULT_MARGIN);
	PutFloat(&row, DEFAULT_ALPHA);
	return SingleRow(fcinfo, &row);
}

/* _spinstress_check_test(margin, alpha) */
Datum
spinstress_check_test(PG_FUNCTION_ARGS)
{
	(void) MarginArg(fcinfo, 0);
	(void) AlphaArg(fcinfo, 1);
	PG_RETURN_VOID();
}

/* _spinstress_resolution(acquisitions, others) */
Datum
spinstress_resolution(PG_FUNCTION_ARGS)
{
	double step = ResolutionStep((double) PG_GETARG_INT64(0), (double) PG_GETARG_INT64(1));

	if (isnan(step))
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(step);
}

/* _spinstress_pairs_lacking(a, b, step, margin, risk) */
Datum
spinstress_pairs_lacking(PG_FUNCTION_ARGS)
{
	ArrayIterator a = array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	ArrayIterator b = array_create_iterator(PG_GETARG_ARRAYTYPE_P(1), 0, NULL);
	Evidence evidence = {0};
	NullableDatum x;
	NullableDatum y;

	while (array_iterate(a, &x.value, &x.isnull) && array_iterate(b, &y.value, &y.isnull))
	{
		CHECK_FOR_INTERRUPTS();
		if (!x.isnull && !y.isnull)
			AddRatio(&evidence, DatumGetFloat8(x.value) / DatumGetFloat8(y.value),
					 PG_GETARG_FLOAT8(2), PG_GETARG_FLOAT8(3));
	}
	PG_RETURN_FLOAT8(PairsLacking(&evidence, PG_GETARG_FLOAT8(4)));
}

/*
 * _spinstress_judge_totals(runs, margin, risk) takes the cost and the length of each run, the
 * baseline's first in each pair.  It returns the columns of spinstress_verdict(), and
 * pairs_lacking.
 */
Datum
spinstress_judge_totals(PG_FUNCTION_ARGS)
{
	ArrayIterator runs = array_create_iterator(PG_GETARG_ARRAYTYPE_P(0), 0, NULL);
	double margin = MarginArg(fcinfo, 1);
	double risk = AlphaArg(fcinfo, 2);
	double pair[PAIR_FIGURES];
	Totals totals = {0};
	StressRow row = {0};
	SpeedupInterval interval;
	const char *verdict;
	NullableDatum figure;
	int wins = 0;

	for (int i = 0; array_iterate(runs, &figure.value, &figure.isnull); i = (i + 1) % PAIR_FIGURES)
	{
		CHECK_FOR_INTERRUPTS();
		pair[i] = figure.isnull ? NAN : DatumGetFloat8(figure.value);
		if (i < PAIR_FIGURES - 1)
			continue;
		AddToTotals(&totals, (RunTotal){pair[1] / pair[0], pair[1]},
					(RunTotal){pair[3] / pair[2], pair[3]});
		wins += pair[2] < pair[0];
	}
	if (isnan(TotalSpeedup(&totals)))
		PG_RETURN_NULL();

	interval = TotalInterval(&totals, risk, FewestRounds(risk));
	verdict = VerdictOfInterval(interval, margin);
	PutFloat(&row, TotalSpeedup(&totals));
	PutFloat(&row, interval.low);
	PutFloat(&row, interval.high);
	PutFloat(&row, TotalPValue(&totals));
	PutInt(&row, wins);
	PutInt(&row, totals.pairs);
	PutText(&row, verdict ? verdict : "inconclusive");
	PutFloat(&row, TotalPairsLacking(&totals, margin, risk));
	return SingleRow(fcinfo, &row);
}

/* _spinstress_weakens(kind, warned, runs) */
Datum
spinstress_weakens(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		WeakensVerdict(TextArg(fcinfo, 0, "kind"), PG_GETARG_INT64(1), PG_GETARG_INT64(2)));
}

/*-------------------------------------------------------------------------
 *
 * rules.c
 *	  The rules that the statistics in SQL share with the code in C.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "experiment/design.h"
#include "experiment/evidence.h"
#include "leader/warnings.h"
#include "sql/arguments.h"
#include "sql/rows.h"

PG_FUNCTION_INFO_V1(spinstress_default_test);
PG_FUNCTION_INFO_V1(spinstress_check_test);
PG_FUNCTION_INFO_V1(spinstress_resolution);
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

/* _spinstress_weakens(kind, warned, runs) */
Datum
spinstress_weakens(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		WeakensVerdict(TextArg(fcinfo, 0, "kind"), PG_GETARG_INT64(1), PG_GETARG_INT64(2)));
}

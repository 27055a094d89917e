/*-------------------------------------------------------------------------
 *
 * retired.c
 *	  The entry points that only the SQL of earlier versions names.
 *
 * The released scripts look them up, on the way to the newest version.  Until a
 * database has been updated, calling one says to do that.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "shared/rows.h"

#define RETIRED(name) \
	PG_FUNCTION_INFO_V1(name); \
	Datum name(PG_FUNCTION_ARGS) \
	{ \
		AskForUpdate(); \
		PG_RETURN_VOID(); \
	} \
	extern int no_such_variable

RETIRED(spinstress_add_series);
RETIRED(spinstress_add_slices);
RETIRED(spinstress_check_test);
RETIRED(spinstress_checked);
RETIRED(spinstress_default_test);
RETIRED(spinstress_document);
RETIRED(spinstress_finalists);
RETIRED(spinstress_pairs_lacking);
RETIRED(spinstress_recommendation);
RETIRED(spinstress_resolution);
RETIRED(spinstress_suite);
RETIRED(spinstress_weakens);

/*-------------------------------------------------------------------------
 *
 * retired.c
 *	  The entry points that only the SQL of earlier versions names.
 *
 * The scripts of released versions look these symbols up while they bring a database
 * to the newest version.  In a database that has not been updated, calling one raises
 * an error that asks for the update.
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

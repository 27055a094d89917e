/*-------------------------------------------------------------------------
 *
 * arguments.c
 *	  Fetching and checking SQL arguments, all before anything starts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type_d.h"
#include "nodes/value.h"
#include "parser/parse_func.h"
#include "postmaster/bgworker.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "options/grid.h"
#include "port/compat.h"
#include "shared/prng.h"
#include "shared/request.h"
#include "sql/arguments.h"

static void
CheckNotNull(bool isnull, const char *name)
{
	if (isnull)
		ereport(ERROR,
				errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", name),
				errhint("Give a value, or leave out an argument that has a default."));
}

/* Return a value that lies from 1 to max, or raise an error. */
int64
CheckCount(int64 value, int64 max, const char *name)
{
	if (value < 1 || value > max)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is out of range: %lld", name, (long long) value),
				errhint("Valid values: 1 to %lld.", (long long) max));
	return value;
}

double
IntervalNs(const Interval *interval)
{
	double days = (double) interval->month * DAYS_PER_MONTH + interval->day;

	return (days * USECS_PER_DAY + (double) interval->time) * NS_PER_USEC;
}

/* Return a valid duration in nanoseconds, or raise an error. */
static int64
CheckDuration(const Interval *interval, const char *name)
{
	double ns = IntervalNs(interval);

	if (ns <= 0 || ns > MAX_DURATION)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is out of range", name),
				errhint("Give more than zero and at most 1 hour, such as '100ms'."));
	return (int64) ns;
}

static Datum
RequiredArg(FunctionCallInfo fcinfo, int n, const char *name)
{
	CheckNotNull(PG_ARGISNULL(n), name);
	return PG_GETARG_DATUM(n);
}

char *
TextArg(FunctionCallInfo fcinfo, int n, const char *name)
{
	return TextDatumGetCString(RequiredArg(fcinfo, n, name));
}

int
CountArg(FunctionCallInfo fcinfo, int n, const char *name, int max)
{
	return (int) CheckCount(DatumGetInt32(RequiredArg(fcinfo, n, name)), max, name);
}

int64
DurationArg(FunctionCallInfo fcinfo, int n, const char *name)
{
	return CheckDuration(DatumGetIntervalP(RequiredArg(fcinfo, n, name)), name);
}

/* Fetch a duration, or 0 for NULL. */
int64
OptionalDurationArg(FunctionCallInfo fcinfo, int n, const char *name)
{
	return PG_ARGISNULL(n) ? 0 : DurationArg(fcinfo, n, name);
}

/* Fetch a Boolean, or false for NULL. */
bool
FlagArg(FunctionCallInfo fcinfo, int n)
{
	return !PG_ARGISNULL(n) && PG_GETARG_BOOL(n);
}

/* Fetch a seed, or draw one for NULL. */
int
SeedArg(FunctionCallInfo fcinfo, int n)
{
	Prng prng = NowNs();

	return PG_ARGISNULL(n) ? (int) RandomBelow(&prng, PG_INT32_MAX) : PG_GETARG_INT32(n);
}

double
MarginArg(FunctionCallInfo fcinfo, int n)
{
	if (PG_ARGISNULL(n) || !isfinite(PG_GETARG_FLOAT8(n)) || PG_GETARG_FLOAT8(n) < 0)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("margin must be zero or more"),
				errhint("It is the difference too small to care about: 0.02 means 2%%."));
	return PG_GETARG_FLOAT8(n);
}

double
AlphaArg(FunctionCallInfo fcinfo, int n)
{
	if (PG_ARGISNULL(n) || !(PG_GETARG_FLOAT8(n) > 0 && PG_GETARG_FLOAT8(n) < 1))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("alpha must lie between 0 and 1"),
				errhint("It is the accepted risk of a false difference, usually 0.05."));
	return PG_GETARG_FLOAT8(n);
}

/* Fetch the elements of an array that is neither empty nor holds a NULL. */
static Datum *
ArrayArg(FunctionCallInfo fcinfo, int n, const char *name, int *count)
{
	ArrayType *array = DatumGetArrayTypeP(RequiredArg(fcinfo, n, name));
	Datum *elements;
	int16 length;
	bool by_value;
	char align;

	CheckNotNull(array_contains_nulls(array), psprintf("an element of %s", name));
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &align);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, align, &elements, NULL, count);
	CheckCount(*count, MAX_WORKERS, psprintf("the length of %s", name));
	return elements;
}

/* Fetch a list of integers; NIL for NULL. */
List *
WorkerCountsArg(FunctionCallInfo fcinfo, int n)
{
	List *counts = NIL;
	int count = 0;
	Datum *elements = PG_ARGISNULL(n) ? NULL : ArrayArg(fcinfo, n, "workers", &count);

	for (int i = 0; i < count; i++)
		counts = lappend_int(counts,
							 (int) CheckCount(DatumGetInt32(elements[i]), MAX_WORKERS, "workers"));
	return counts;
}

/* Fetch a list of strings. */
List *
TextsArg(FunctionCallInfo fcinfo, int n, const char *name)
{
	List *texts = NIL;
	int count;
	Datum *elements = ArrayArg(fcinfo, n, name, &count);

	for (int i = 0; i < count; i++)
		texts = lappend(texts, TextDatumGetCString(elements[i]));
	return texts;
}

/* Fetch a list of canonical spellings, with any grids expanded; NIL for NULL. */
List *
StrategiesArg(FunctionCallInfo fcinfo, int n)
{
	List *texts = PG_ARGISNULL(n) ? NIL : TextsArg(fcinfo, n, "strategies");
	List *strategies = NIL;

	foreach_ptr (const char, text, texts)
	{
		strategies = list_concat(strategies, ExpandGrid(text));
		CheckCount(list_length(strategies), MAX_WORKERS, "the number of strategies");
	}
	return strategies;
}

/* Return the library of the calling function, which is where workers look for theirs. */
const char *
LibraryOf(FunctionCallInfo fcinfo)
{
	char *library;
	char *symbol;

	fmgr_symbol(fcinfo->flinfo->fn_oid, &library, &symbol);
	return library && strlen(library) < BGW_MAXLEN ? library : "spinstress";
}

/*
 * Raise an error unless the role may call spinstress_run().  Whatever makes runs, or
 * keeps others from doing so, takes that right.  Internal functions can then be open to all, and a
 * role needs no new grant when a public function begins to use one.
 */
void
RequireRightToRun(FunctionCallInfo fcinfo)
{
	static const Oid types[] = {INT4OID, INT8OID, TEXTOID, TEXTOID, INTERVALOID};
	char *schema = get_namespace_name(get_func_namespace(fcinfo->flinfo->fn_oid));
	List *name = list_make2(makeString(schema), makeString(pstrdup("spinstress_run")));

	if (!MayExecute(LookupFuncName(name, lengthof(types), types, false)))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, "spinstress_run");
}

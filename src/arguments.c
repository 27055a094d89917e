/*-------------------------------------------------------------------------
 *
 * arguments.c
 *	  Fetching and checking SQL arguments, all before anything starts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "arguments.h"
#include "cpus.h"
#include "plan.h"
#include "strategy.h"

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

/* Return a valid duration in nanoseconds, or raise an error. */
static int64
CheckDuration(const Interval *interval)
{
	double days = (double) interval->month * DAYS_PER_MONTH + interval->day;
	double ns = (days * USECS_PER_DAY + (double) interval->time) * NS_PER_USEC;

	if (ns <= 0 || ns > MAX_DURATION)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("duration is out of range"),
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
DurationArg(FunctionCallInfo fcinfo, int n)
{
	return CheckDuration(DatumGetIntervalP(RequiredArg(fcinfo, n, "duration")));
}

/* The elements of an array that is neither empty nor holds a NULL. */
static Datum *
ArrayArg(FunctionCallInfo fcinfo, int n, const char *name, int *count)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(n);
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

/* A list of integers. */
List *
WorkerCountsArg(FunctionCallInfo fcinfo, int n, const Workload *workload)
{
	List *counts = NIL;
	Datum *elements;
	int count;

	if (PG_ARGISNULL(n))
		return DefaultWorkerCounts(CountUsableCpus(&workload->cpus, MAX_WORKERS));

	elements = ArrayArg(fcinfo, n, "workers", &count);
	for (int i = 0; i < count; i++)
		counts = lappend_int(counts, (int) CheckCount(DatumGetInt32(elements[i]), MAX_WORKERS, "workers"));
	CheckWorkerCounts(counts);
	return counts;
}

/* A list of canonical spellings. */
List *
StrategiesArg(FunctionCallInfo fcinfo, int n)
{
	List *strategies = NIL;
	Datum *elements;
	int count;

	if (PG_ARGISNULL(n))
		return DefaultStrategies();

	elements = ArrayArg(fcinfo, n, "strategies", &count);
	for (int i = 0; i < count; i++)
	{
		Strategy strategy = ParseStrategy(TextDatumGetCString(elements[i]));

		strategies = lappend(strategies, StrategyText(&strategy));
	}
	return strategies;
}

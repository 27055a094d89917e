/*-------------------------------------------------------------------------
 *
 * query.c
 *	  Running a query, and reading its columns and the members of JSON by name.
 *
 * The SQL function that gets here must pin its search_path.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "report/query.h"
#include "report/words.h"
#include "shared/texts.h"

/* Rows last until SPI_finish(), but whatever the caller allocates stays its own. */
void
BeginQueries(void)
{
	MemoryContext context = CurrentMemoryContext;

	SPI_connect();
	MemoryContextSwitchTo(context);
}

void
AddParameter(QueryInput *input, Oid type, Datum value, bool isnull)
{
	Assert(input->count < MAX_PARAMETERS);
	input->types[input->count] = type;
	input->values[input->count] = value;
	input->nulls[input->count++] = isnull ? 'n' : ' ';
}

/* A custom plan would hold several copies of the parameters, which may be large. */
Answer
Ask(QueryInput *input, const char *sql)
{
	MemoryContext context = CurrentMemoryContext;
	SPIPlanPtr plan = SPI_prepare_cursor(sql, input->count, input->types, CURSOR_OPT_GENERIC_PLAN);

	if (plan == NULL ||
		SPI_execute_plan(plan, input->values, input->nulls, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", sql);
	MemoryContextSwitchTo(context);
	return (Answer){SPI_tuptable, -1};
}

bool
NextRow(Answer *answer)
{
	CHECK_FOR_INTERRUPTS();
	return (uint64) ++answer->row < answer->table->numvals;
}

NullableDatum
DatumOf(const Answer *answer, const char *column)
{
	TupleDesc columns = answer->table->tupdesc;
	NullableDatum datum;

	datum.value = SPI_getbinval(answer->table->vals[answer->row], columns,
								SPI_fnumber(columns, column), &datum.isnull);
	return datum;
}

char *
RawText(const Answer *answer, const char *column)
{
	TupleDesc columns = answer->table->tupdesc;

	return SPI_getvalue(answer->table->vals[answer->row], columns, SPI_fnumber(columns, column));
}

char *
TextOf(const Answer *answer, const char *column)
{
	return Printable(RawText(answer, column), false);
}

/* NaN for NULL, and for infinity, which no run can have measured. */
double
NumberOf(const Answer *answer, const char *column)
{
	const char *text = RawText(answer, column);
	double number = text ? strtod(text, NULL) : NAN;

	return isfinite(number) ? number : NAN;
}

/* 0 for NULL. */
int
CountOf(const Answer *answer, const char *column)
{
	return (int) fmin(fmax(NumberOf(answer, column), 0), PG_INT32_MAX);
}

bool
FlagOf(const Answer *answer, const char *column)
{
	return SameText(RawText(answer, column), "t");
}

/* Its contents are not copied. */
JsonbValue *
Member(const JsonbValue *object, const char *key)
{
	if (object == NULL || object->type != jbvBinary ||
		!JsonContainerIsObject(object->val.binary.data))
		return NULL;
	return getKeyJsonValueFromContainer(object->val.binary.data, key, (int) strlen(key), NULL);
}

/* The text is made printable, and cut to so many columns, since it may be read many times over. */
char *
TextMember(const JsonbValue *object, const char *key, int width)
{
	const JsonbValue *text = Member(object, key);
	int bytes;

	if (text == NULL || text->type != jbvString)
		return NULL;
	bytes = pg_mbcliplen(text->val.string.val, text->val.string.len,
						 (width + 1) * MAX_MULTIBYTE_CHAR_LEN);
	return Shortened(Printable(pnstrdup(text->val.string.val, bytes), false), width);
}

double
NumberMember(const JsonbValue *object, const char *key)
{
	const JsonbValue *number = Member(object, key);

	if (number == NULL || number->type != jbvNumeric)
		return NAN;
	return DatumGetFloat8(
		DirectFunctionCall1(numeric_float8, NumericGetDatum(number->val.numeric)));
}

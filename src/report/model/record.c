/*-------------------------------------------------------------------------
 *
 * record.c
 *	  Reading what only the command knows of some runs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "port/compat.h"
#include "report/model/record.h"
#include "report/model/strings.h"

/* A report may repeat a text many times over. */
#define TEXT_WIDTH 1024

const Json *
JsonOf(Jsonb *jsonb)
{
	Json *json = palloc(sizeof(Json));

	JsonbToJsonbValue(jsonb, json);
	return json;
}

static JsonbContainer *
ContainerOf(const Json *json, uint32 kind)
{
	CHECK_FOR_INTERRUPTS();
	return json && json->type == jbvBinary && (json->val.binary.data->header & kind) ?
			   json->val.binary.data :
			   NULL;
}

const Json *
Member(const Json *object, const char *key)
{
	JsonbContainer *members = ContainerOf(object, JB_FOBJECT);

	return members ? getKeyJsonValueFromContainer(members, key, (int) strlen(key), NULL) : NULL;
}

/* Return a number, 1 or 0 for a Boolean, or else NaN. */
double
NumberOf(const Json *object, const char *key)
{
	const Json *value = Member(object, key);

	if (value && value->type == jbvNumeric)
		return DatumGetFloat8(
			DirectFunctionCall1(numeric_float8, NumericGetDatum(value->val.numeric)));
	return value && value->type == jbvBool ? (double) value->val.boolean : NAN;
}

static char *
StringOf(const Json *value, int bytes)
{
	if (value == NULL || value->type != jbvString)
		return NULL;
	return pnstrdup(value->val.string.val,
					pg_mbcliplen(value->val.string.val, value->val.string.len, bytes));
}

/* Return a text as one line; NULL if it is missing. */
char *
TextOf(const Json *object, const char *key)
{
	return Cleaned(StringOf(Member(object, key), (TEXT_WIDTH + 1) * MAX_MULTIBYTE_CHAR_LEN),
				   TEXT_WIDTH);
}

/* Return a text whole, with its line breaks; NULL if it is missing. */
char *
LinesOf(const Json *object, const char *key)
{
	return Printable(StringOf(Member(object, key), PG_INT32_MAX), true);
}

/* List the elements of an array. */
List *
ItemsOf(const Json *object, const char *key)
{
	JsonbContainer *array = ContainerOf(Member(object, key), JB_FARRAY);
	List *items = NIL;

	for (uint32 i = 0; array && i < JsonContainerSize(array); i++)
		items = lappend(items, getIthJsonbValueFromContainer(array, i));
	return items;
}

/* List the texts in an array. */
List *
TextsOf(const Json *object, const char *key)
{
	List *texts = NIL;

	foreach_ptr (Json, item, ItemsOf(object, key))
		if (item->type == jbvString)
			texts = lappend(texts, Cleaned(StringOf(item, PG_INT32_MAX), TEXT_WIDTH));
	return texts;
}

/* List at most so many keys of an object.  They are for Member(), and may not be printable. */
List *
KeysOf(const Json *object, int most)
{
	JsonbIterator *iterator =
		ContainerOf(object, JB_FOBJECT) ? JsonbIteratorInit(object->val.binary.data) : NULL;
	List *keys = NIL;
	Json key;

	while (iterator && list_length(keys) < most)
		if (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
			keys = lappend(keys, StringOf(&key, PG_INT32_MAX));
	return keys;
}

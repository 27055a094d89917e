/*-------------------------------------------------------------------------
 *
 * members.c
 *	  Reading the members of JSON objects that anybody may have made.
 *
 * A member of the wrong type counts as missing, and so does any member of NULL.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "report/members.h"
#include "report/words.h"

/* Its contents are not copied. */
JsonbValue *
Member(const JsonbValue *object, const char *key)
{
	if (object == NULL || object->type != jbvBinary || !JsonContainerIsObject(object->val.binary.data))
		return NULL;
	return getKeyJsonValueFromContainer(object->val.binary.data, key, (int) strlen(key), NULL);
}

static char *
StartOfText(const JsonbValue *text, int bytes, bool keep_lines)
{
	if (text == NULL || text->type != jbvString)
		return NULL;
	return Printable(pnstrdup(text->val.string.val, pg_mbcliplen(text->val.string.val, text->val.string.len, bytes)), keep_lines);
}

char *
TextMember(const JsonbValue *object, const char *key, bool keep_lines)
{
	return StartOfText(Member(object, key), PG_INT32_MAX, keep_lines);
}

/* A text that may be read or printed many times over, and is therefore cut to so many columns. */
const char *
NameMember(const JsonbValue *object, const char *key, int width, const char *otherwise)
{
	const char *name = StartOfText(Member(object, key), (width + 1) * MAX_MULTIBYTE_CHAR_LEN, false);

	return name ? Shortened(name, width) : otherwise;
}

double
NumberMember(const JsonbValue *object, const char *key)
{
	const JsonbValue *number = Member(object, key);

	if (number == NULL || number->type != jbvNumeric)
		return NAN;
	return DatumGetFloat8(DirectFunctionCall1(numeric_float8, NumericGetDatum(number->val.numeric)));
}

bool
FlagMember(const JsonbValue *object, const char *key)
{
	const JsonbValue *flag = Member(object, key);

	return flag && flag->type == jbvBool && flag->val.boolean;
}

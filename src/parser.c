/*-------------------------------------------------------------------------
 *
 * parser.c
 *	  Reads the key=value pairs of strategies and workloads.
 *
 * Text is first reduced to lower-case ASCII with plain spaces.  After that,
 * spaces may stand anywhere but inside a word or a number, and pairs are
 * separated by spaces or commas.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"
#include "nodes/bitmapset.h"

#include "options.h"

#define SEPARATORS " ,"
#define DIGITS "0123456789"

/* Unicode's white space, and the invisible marks that pasted text brings. */
static bool
IsSpace(pg_wchar c)
{
	return (c >= '\t' && c <= '\r') || c == ' ' || c == 0x85 || c == 0xA0 ||
		   c == 0x1680 || (c >= 0x2000 && c <= 0x200B) || c == 0x2028 ||
		   c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000 ||
		   c == 0xFEFF;
}

/* The micro sign, and the Greek letter mu in both cases. */
static bool
IsMicro(pg_wchar c)
{
	return c == 0xB5 || c == 0x3BC || c == 0x39C;
}

/* Reduce text to what the rest of the parser expects; "what" names it. */
const char *
NormalizeText(const char *text, const char *what)
{
	size_t length = strlen(text);
	const unsigned char *in;
	StringInfoData out;

	if (length > MAX_TEXT_BYTES)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s is too long", what),
				errhint("The limit is %d bytes.", MAX_TEXT_BYTES));

	initStringInfo(&out);
	in = (const unsigned char *) pg_server_to_any(text, (int) length, PG_UTF8);
	for (; *in; in += pg_utf_mblen(in))
	{
		pg_wchar c = utf8_to_unicode(in);

		if (IsSpace(c))
			c = ' ';
		else if (IsMicro(c))
			c = 'u';
		else if (c < ' ' || c > '~')
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s contains the character U+%04X", what, c),
					errhint("Names and values are written in ASCII."));
		appendStringInfoChar(&out, (char) pg_ascii_tolower((unsigned char) c));
	}
	return out.data;
}

static const char *
SkipSpaces(const char *cursor)
{
	return cursor + strspn(cursor, " ");
}

/* Consume this character and the spaces around it, if it comes next. */
static bool
Accept(const char **cursor, char c)
{
	const char *next = SkipSpaces(*cursor);

	if (*next != c)
		return false;
	*cursor = SkipSpaces(next + 1);
	return true;
}

static bool
AtEndOfValue(const char *cursor)
{
	return *cursor == '\0' || strchr(SEPARATORS, *cursor) != NULL;
}

/* Consume this whole word, if it comes next. */
static bool
AcceptWord(const char **cursor, const char *word)
{
	const char *next = SkipSpaces(*cursor);
	size_t length = strlen(word);

	if (strncmp(next, word, length) != 0 || !AtEndOfValue(next + length))
		return false;
	*cursor = next + length;
	return true;
}

/* Consume digits.  A double is exact within every limit and cannot wrap. */
static bool
AcceptDigits(const char **cursor, double *value)
{
	const char *end = *cursor + strspn(*cursor, DIGITS);

	if (end == *cursor)
		return false;
	for (*value = 0; *cursor < end; (*cursor)++)
		*value = *value * 10 + (**cursor - '0');
	return true;
}

/* Consume a time, to the nearest nanosecond. */
static bool
AcceptTime(const char **cursor, double *ns)
{
	char *end;
	double value = strtod(*cursor, &end);

	/* strtod() also knows signs, exponents, hexadecimal and "nan". */
	if (end == *cursor || end > *cursor + strspn(*cursor, DIGITS "."))
		return false;
	*cursor = end;

	if (AcceptWord(cursor, "s"))
		value *= NS_PER_SEC;
	else if (AcceptWord(cursor, "ms"))
		value *= NS_PER_MSEC;
	else if (AcceptWord(cursor, "us"))
		value *= NS_PER_USEC;
	else
		(void) AcceptWord(cursor, "ns");

	/* Work that was asked for must not silently become none. */
	*ns = rint(value);
	return *ns > 0 || value == 0;
}

static bool
AcceptCpuList(const char **cursor, CpuList *list)
{
	list->all = AcceptWord(cursor, "all");
	if (list->all || AcceptWord(cursor, "unpinned"))
		return true;

	for (;;)
	{
		const char *next;
		double first;
		double last;

		if (!AcceptDigits(cursor, &first))
			return false;
		last = first;
		if (Accept(cursor, '-') && !AcceptDigits(cursor, &last))
			return false;
		if (last < first || last >= MAX_CPUS ||
			list->count + last - first >= MAX_CPUS)
			return false;

		for (int cpu = (int) first; cpu <= last; cpu++)
			list->cpus[list->count++] = (int16) cpu;

		/* A comma continues the list only if a number follows. */
		next = *cursor;
		if (!Accept(&next, ',') || strspn(next, DIGITS) == 0)
			return true;
		*cursor = next;
	}
}

static bool
AcceptValue(const char **cursor, const Option *option, void *field)
{
	double value;

	if (option->type == OPTION_CPUS)
		return AcceptCpuList(cursor, field);

	for (int i = 0; option->words && option->words[i]; i++)
	{
		if (AcceptWord(cursor, option->words[i]))
		{
			*(int *) field = i;
			return true;
		}
	}

	if (!(option->type == OPTION_NUMBER && AcceptDigits(cursor, &value)) &&
		!(option->type == OPTION_TIME && AcceptTime(cursor, &value)))
		return false;
	if (value < option->min || value > option->max)
		return false;
	*(int *) field = (int) value;
	return true;
}

static void
ReadValue(const char **cursor, const Option *option, void *settings)
{
	const char *start = *cursor;

	if (AcceptValue(cursor, option, (char *) settings + option->offset) &&
		AtEndOfValue(*cursor))
		return;

	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%.*s\"", option->name,
				   (int) (*cursor - start + strcspn(*cursor, SEPARATORS)), start),
			errhint("Valid values: %s.%s", OptionRangeText(option),
					option->type == OPTION_TIME ? " Units are ns, us, ms and s." : ""));
}

/* Find an option among those that the owner takes, or raise an error. */
static const Option *
FindOption(const char *name, bits32 groups, const char *owner)
{
	const Option *foreign = NULL;
	StringInfoData valid;

	initStringInfo(&valid);
	for (const Option *option = Options; option->name; option++)
	{
		bool taken = (option->group & groups) != 0;

		if (strcmp(option->name, name) == 0)
		{
			if (taken)
				return option;
			foreign = option;
		}
		if (taken)
			AppendListItem(&valid, option->name);
	}

	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s has no option \"%s\"", owner, name),
			foreign ? errdetail("That is an option of %s.",
								foreign->group == OPTIONS_WORKLOAD ? "the workload" : "some strategies") :
					  0,
			errhint("Valid options: %s.", valid.data));
}

/* Consume the next name, which is empty at the end of the text. */
char *
ReadName(const char **cursor)
{
	const char *start = *cursor + strspn(*cursor, SEPARATORS);

	*cursor = start + strcspn(start, SEPARATORS "=");
	return pnstrdup(start, *cursor - start);
}

/* Read the rest of the text into settings.  "owner" is for error messages. */
void
ReadOptions(const char *cursor, bits32 groups, const char *owner, void *settings)
{
	Bitmapset *seen = NULL;

	while (cursor[strspn(cursor, SEPARATORS)] != '\0')
	{
		const Option *option = FindOption(ReadName(&cursor), groups, owner);
		int number = (int) (option - Options);

		if (bms_is_member(number, seen))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" is given twice", option->name),
					errhint("Give each option at most once."));
		seen = bms_add_member(seen, number);

		if (!Accept(&cursor, '='))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" has no value", option->name),
					errhint("Write %s=VALUE. Valid values: %s.",
							option->name, OptionRangeText(option)));
		ReadValue(&cursor, option, settings);
	}
}

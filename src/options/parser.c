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

#include "options/parser.h"
#include "options/spelling.h"

#define SEPARATORS " ,"
#define DIGITS "0123456789"

/* Is this white space in Unicode, or an invisible mark that pasted text may contain? */
static bool
IsSpace(pg_wchar c)
{
	return (c >= '\t' && c <= '\r') || c == ' ' || c == 0x85 || c == 0xA0 || c == 0x1680 ||
		   (c >= 0x2000 && c <= 0x200B) || c == 0x2028 || c == 0x2029 || c == 0x202F ||
		   c == 0x205F || c == 0x3000 || c == 0xFEFF;
}

/* Is this the micro sign, or the Greek letter mu in either case? */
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

	if (strncmp(next, word, length) != 0 || !(AtEndOfValue(next + length) || next[length] == '/'))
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

/* Consume a number that may have a fraction. */
static bool
AcceptDecimal(const char **cursor, double *value)
{
	char *end;

	/* strtod() also knows signs, exponents, hexadecimal and "nan". */
	*value = strtod(*cursor, &end);
	if (end == *cursor || end > *cursor + strspn(*cursor, DIGITS "."))
		return false;
	*cursor = end;
	return true;
}

/* Consume a unit of time, and return its nanoseconds; 0 if none comes next. */
static int64
AcceptUnit(const char **cursor)
{
	if (AcceptWord(cursor, "s"))
		return NS_PER_SEC;
	if (AcceptWord(cursor, "ms"))
		return NS_PER_MSEC;
	if (AcceptWord(cursor, "us"))
		return NS_PER_USEC;
	if (AcceptWord(cursor, "ns"))
		return 1;
	return 0;
}

/* Round to a whole number.  Returns false if that turns a nonzero amount into zero. */
static bool
RoundAmount(double *value)
{
	bool zero = *value == 0;

	*value = rint(*value);
	return *value > 0 || zero;
}

/* Consume a time, to the nearest nanosecond. */
static bool
AcceptTime(const char **cursor, double *ns)
{
	double unit;

	if (!AcceptDecimal(cursor, ns))
		return false;
	unit = (double) AcceptUnit(cursor);
	*ns *= Max(unit, 1);
	return RoundAmount(ns);
}

static bool
AcceptPercentage(const char **cursor, double *share)
{
	if (!AcceptDecimal(cursor, share))
		return false;
	(void) AcceptWord(cursor, "%");
	*share *= WHOLE_SHARE / 100.0;
	return RoundAmount(share);
}

/* Consume a DelayCount, which is a time if it has a unit, and otherwise a whole number. */
static bool
AcceptDelayCount(const char **cursor, const Option *option, DelayCount *count)
{
	const char *start = *cursor;
	double value;
	double unit = 0;

	if (AcceptDecimal(cursor, &value))
		unit = (double) AcceptUnit(cursor);
	if (unit > 0)
	{
		value = rint(value * unit);
		*count = (DelayCount){.ns = (int) Min(value, MAX_DELAY_TIME)};
		return value >= 1 && value <= MAX_DELAY_TIME;
	}

	*cursor = start;
	if (!AcceptDigits(cursor, &value) || value < option->min || value > option->max)
		return false;
	*count = (DelayCount){.number = (int) value};
	return true;
}

/* Consume one of an option's keywords, and set *place to its index. */
static bool
AcceptOptionWord(const char **cursor, const Option *option, int *place)
{
	for (int i = 0; option->words && option->words[i]; i++)
	{
		if (AcceptWord(cursor, option->words[i]))
		{
			*place = i;
			return true;
		}
	}
	return false;
}

static bool
AcceptCpuList(const char **cursor, const Option *option, CpuList *list)
{
	int order = CPUS_LISTED;
	bool named = AcceptOptionWord(cursor, option, &order);

	list->order = order;
	list->count = 0;
	if (named)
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
		if (last < first || last >= MAX_CPUS || list->count + last - first >= MAX_CPUS)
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

/* Consume a number, a time or a percentage, whichever the option takes. */
static bool
AcceptQuantity(const char **cursor, const Option *option, double *value)
{
	switch (option->type)
	{
		case OPTION_NUMBER:
			return AcceptDigits(cursor, value);
		case OPTION_TIME:
			return AcceptTime(cursor, value);
		case OPTION_PERCENT:
			return AcceptPercentage(cursor, value);
		default:
			return false;
	}
}

static bool
AcceptInt(const char **cursor, const Option *option, int *field)
{
	double value;

	if (AcceptOptionWord(cursor, option, field))
		return true;

	if (!AcceptQuantity(cursor, option, &value))
		return false;
	if (value < option->min || value > option->max)
		return false;
	*field = (int) value;
	return true;
}

static bool
AcceptPerWorker(const char **cursor, const Option *option, PerWorker *list)
{
	int count = 0;

	do
	{
		if (count == MAX_WORKER_VALUES || !AcceptInt(cursor, option, &list->values[count++]))
			return false;
	} while (Accept(cursor, '/'));

	/* The last value applies to all further workers, so drop any repetitions of it. */
	while (count > 1 && list->values[count - 1] == list->values[count - 2])
		count--;
	list->last = count - 1;
	return true;
}

static bool
AcceptName(const char **cursor, const Option *option, char *name)
{
	size_t length = strspn(*cursor, DIGITS "abcdefghijklmnopqrstuvwxyz_");
	int place;

	memset(name, 0, NAMEDATALEN);
	if (AcceptOptionWord(cursor, option, &place))
		return true;
	if (length == 0 || length >= NAMEDATALEN)
		return false;
	memcpy(name, *cursor, length);
	*cursor += length;
	return true;
}

static bool
AcceptValue(const char **cursor, const Option *option, void *field)
{
	if (option->type == OPTION_CPUS)
		return AcceptCpuList(cursor, option, field);
	if (option->type == OPTION_NAME)
		return AcceptName(cursor, option, field);
	if (option->type == OPTION_DELAYS)
		return AcceptDelayCount(cursor, option, field);
	return option->per_worker ? AcceptPerWorker(cursor, option, field) :
								AcceptInt(cursor, option, field);
}

static void
ReadValue(const char **cursor, const Option *option, void *settings)
{
	const char *start = *cursor;

	if (AcceptValue(cursor, option, (char *) settings + option->offset) && AtEndOfValue(*cursor))
		return;

	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%.*s\"", option->name,
				   (int) (*cursor - start + strcspn(*cursor, SEPARATORS)), start),
			errhint("Valid values: %s.%s%s", OptionRangeText(option),
					option->type == OPTION_TIME ? " Units are ns, us, ms and s." : "",
					option->per_worker ? " To give each worker its own value, separate up to " CppAsString2(MAX_WORKER_VALUES) " values with /." : ""));
}

/* Return the option with this name in a table, or NULL. */
const Option *
OptionNamed(const Option *options, const char *name)
{
	for (const Option *option = options; option && option->name; option++)
		if (strcmp(option->name, name) == 0)
			return option;
	return NULL;
}

/* Give the options of a table their defaults, in zeroed settings. */
void
SetInitialOptions(const Option *options, void *settings)
{
	for (const Option *option = options; option && option->name; option++)
	{
		void *field = (char *) settings + option->offset;

		if (option->type == OPTION_DELAYS)
			*(DelayCount *) field = (DelayCount){option->initial_ns, option->initial};
		else if (option->initial != 0)
			*(int *) field = option->initial;
	}
}

/* Find the target that has an option of this name, or raise an error. */
static OptionTarget *
FindTarget(const char *name, OptionTarget *targets, int ntargets, const char *owner,
		   ExplainOption explain)
{
	const char *detail;
	StringInfoData valid;

	for (int i = 0; i < ntargets; i++)
		if (OptionNamed(targets[i].options, name))
			return &targets[i];

	initStringInfo(&valid);
	for (int i = 0; i < ntargets; i++)
		for (const Option *option = targets[i].options; option && option->name; option++)
			AppendListItem(&valid, option->name);

	detail = explain(name);
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s has no option \"%s\"", owner, name),
			detail ? errdetail("%s", detail) : 0,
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

/* Read the rest of the text.  "owner" and "explain" are for error messages. */
void
ReadOptions(const char *cursor, OptionTarget *targets, int ntargets, const char *owner,
			ExplainOption explain)
{
	while (cursor[strspn(cursor, SEPARATORS)] != '\0')
	{
		const char *name = ReadName(&cursor);
		OptionTarget *target = FindTarget(name, targets, ntargets, owner, explain);
		const Option *option = OptionNamed(target->options, name);
		int number = (int) (option - target->options);

		if (bms_is_member(number, target->given))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" is given twice", option->name),
					errhint("Give each option at most once."));
		target->given = bms_add_member(target->given, number);

		if (!Accept(&cursor, '='))
			ereport(ERROR,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" has no value", option->name),
					errhint("Write %s=VALUE. Valid values: %s.",
							option->name, OptionRangeText(option)));
		ReadValue(&cursor, option, target->settings);
	}
}

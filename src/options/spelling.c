/*-------------------------------------------------------------------------
 *
 * spelling.c
 *	  The canonical spelling of options.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "options/spelling.h"

/* Add an item to a list separated by commas. */
void
AppendListItem(StringInfo buf, const char *item)
{
	appendStringInfo(buf, "%s%s", buf->len > 0 ? ", " : "", item);
}

/* Format a time in the largest unit in which it is a whole number. */
static char *
TimeText(int ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};
	int unit = 0;

	if (ns == 0)
		return pstrdup("0");
	for (; ns % 1000 == 0 && unit < 3; unit++)
		ns /= 1000;
	return psprintf("%d%s", ns, units[unit]);
}

static char *
QuantityText(const Option *option, int value)
{
	if (option->type == OPTION_TIME)
		return TimeText(value);
	if (option->type == OPTION_PERCENT)
		return psprintf("%g", value * 100.0 / WHOLE_SHARE);
	return psprintf("%d", value);
}

static char *
PerWorkerText(const Option *option, const PerWorker *list)
{
	StringInfoData buf;

	initStringInfo(&buf);
	for (int i = 0; i <= list->last; i++)
		appendStringInfo(&buf, "%s%s", i > 0 ? "/" : "", QuantityText(option, list->values[i]));
	return buf.data;
}

/* Format a list of CPUs as numbers, even if it was given as a keyword. */
char *
CpuListText(const CpuList *list)
{
	StringInfoData buf;

	initStringInfo(&buf);
	for (int i = 0; i < list->count; i++)
	{
		int first = i;

		while (i + 1 < list->count && list->cpus[i + 1] == list->cpus[i] + 1)
			i++;
		appendStringInfo(&buf, "%s%d", first > 0 ? "," : "", list->cpus[first]);
		if (i > first)
			appendStringInfo(&buf, "-%d", list->cpus[i]);
	}
	return buf.data;
}

/* Return the canonical spelling of an option's value. */
char *
OptionValueText(const Option *option, const void *settings)
{
	const void *field = (const char *) settings + option->offset;
	int value;

	if (option->type == OPTION_CPUS)
	{
		const CpuList *list = field;

		return list->order == CPUS_LISTED ? CpuListText(list) : pstrdup(option->words[list->order]);
	}
	if (option->type == OPTION_DELAYS)
	{
		const DelayCount *count = field;

		return count->ns > 0 ? TimeText(count->ns) : QuantityText(option, count->number);
	}
	if (option->type == OPTION_NAME)
		return pstrdup(*(const char *) field ? field : option->words[0]);
	if (option->per_worker)
		return PerWorkerText(option, field);

	value = *(const int *) field;
	if (option->type == OPTION_WORD || (option->words && value == 0))
		return pstrdup(option->words[value]);
	return QuantityText(option, value);
}

/* Describe the values that an option accepts. */
char *
OptionRangeText(const Option *option)
{
	StringInfoData buf;

	initStringInfo(&buf);
	for (int i = 0; option->words && option->words[i]; i++)
		AppendListItem(&buf, option->words[i]);
	if (option->type == OPTION_CPUS)
		AppendListItem(&buf, "a list such as 0,2-5");
	else if (option->type == OPTION_NAME)
		AppendListItem(&buf, "a name such as WALInsert");
	else if (option->type != OPTION_WORD)
		AppendListItem(&buf, psprintf("%s to %s", QuantityText(option, option->min),
									  QuantityText(option, option->max)));
	if (option->type == OPTION_DELAYS)
		AppendListItem(&buf, psprintf("1ns to %s", TimeText(MAX_DELAY_TIME)));
	return buf.data;
}

/* Append key=value for each option in which settings differ from base. */
void
AppendChangedOptions(StringInfo buf, const Option *options, const void *settings, const void *base)
{
	for (const Option *option = options; option && option->name; option++)
	{
		char *value = OptionValueText(option, settings);

		if (strcmp(value, OptionValueText(option, base)) != 0)
			appendStringInfo(buf, "%s%s=%s", buf->len > 0 ? " " : "", option->name, value);
	}
}

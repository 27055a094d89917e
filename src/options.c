/*-------------------------------------------------------------------------
 *
 * options.c
 *	  The table of options, and their canonical spelling.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "options.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define STRATEGY_FIELD(group, field) group, offsetof(Strategy, field)
#define WORKLOAD_FIELD(field) OPTIONS_WORKLOAD, offsetof(Workload, field)

StaticAssertDecl(sizeof(Delay) == sizeof(int), "enum options are stored as int");

const char *const DelayNames[] = {
	"cpu", "none", "pause", "isb", "sb", "arm_yield", "wfe", NULL};

/* In canonical order.  Words are in the order of their enum. */
const Option Options[] = {
	{"test", STRATEGY_FIELD(OPTIONS_SPIN, test),
	 OPTION_WORD, WORDS("waiting", "never", "always"),
	 .description = "When to read the lock before trying the atomic instruction"},
	{"delay", STRATEGY_FIELD(OPTIONS_DELAY, delay),
	 OPTION_WORD, DelayNames,
	 .description = "Instruction executed between tries; cpu is the server's SPIN_DELAY()"},
	{"count", STRATEGY_FIELD(OPTIONS_SPIN, count),
	 OPTION_NUMBER, .min = 1, .max = 65536, .initial = 1,
	 .description = "Delay instructions after each failed try"},
	{"backoff", STRATEGY_FIELD(OPTIONS_SPIN, backoff),
	 OPTION_NUMBER, WORDS("off"), .max = 65536,
	 .description = "Double the count after each failed try, with random jitter, up to this"},
	{"spins", STRATEGY_FIELD(OPTIONS_SPIN, spins),
	 OPTION_NUMBER, WORDS("adaptive"), .min = 1, .max = 1000000000,
	 .description = "Failed tries before parking; adaptive follows the server's rule"},
	{"park", STRATEGY_FIELD(OPTIONS_SPIN, park),
	 OPTION_WORD, WORDS("sleep", "yield", "never"),
	 .description = "How a waiter gives up the CPU when its spins are used up"},
	{"first_sleep", STRATEGY_FIELD(OPTIONS_SPIN, first_sleep),
	 OPTION_TIME, .min = NS_PER_USEC, .max = NS_PER_SEC, .initial = NS_PER_MSEC,
	 .description = "Length of a wait's first sleep; later ones grow towards 1s"},
	{"width", STRATEGY_FIELD(OPTIONS_SPIN, width),
	 OPTION_WORD, WORDS("slock_t", "1", "4"),
	 .description = "Bytes in the lock word"},
	{"spins", STRATEGY_FIELD(OPTIONS_FUTEX, futex_spins),
	 OPTION_NUMBER, .max = 1000000000, .initial = 100,
	 .description = "Further tries before waiting in the kernel"},
	{"semaphores", STRATEGY_FIELD(OPTIONS_SYSV, semaphores),
	 OPTION_NUMBER, WORDS("each"), .min = 1, .max = MAX_SEMAPHORES,
	 .description = "Semaphores shared among the locks; each gives every lock its own, up to the limit"},
	{"nesting_check", STRATEGY_FIELD(OPTIONS_EVERY_LOCK, nesting_check),
	 OPTION_WORD, WORDS("off", "on"),
	 .description = "Check a process-local flag against nested acquires"},
	{"extra", STRATEGY_FIELD(OPTIONS_EVERY_LOCK, extra),
	 OPTION_TIME, .max = 10 * NS_PER_MSEC,
	 .description = "Known extra busy work under the lock"},

	{"hold", WORKLOAD_FIELD(hold),
	 OPTION_TIME, .max = 10 * NS_PER_MSEC,
	 .description = "Busy work inside the lock"},
	{"think", WORKLOAD_FIELD(think),
	 OPTION_TIME, .max = NS_PER_SEC,
	 .description = "Busy work outside the lock"},
	{"loops_per_us", WORKLOAD_FIELD(loops_per_us),
	 OPTION_NUMBER, WORDS("calibrated"), .min = 1, .max = 100000,
	 .description = "Loops of busy work that count as one microsecond"},
	{"locks", WORKLOAD_FIELD(locks),
	 OPTION_NUMBER, .min = 1, .max = 65536, .initial = 1,
	 .description = "Independent locks, one picked at random each time"},
	{"cachelines", WORKLOAD_FIELD(cachelines),
	 OPTION_NUMBER, .max = 64,
	 .description = "Further shared cache lines written under each lock"},
	{"cpus", WORKLOAD_FIELD(cpus),
	 OPTION_CPUS,
	 .description = "CPUs that the workers are pinned to, in turn"},
	{"stall", WORKLOAD_FIELD(stall),
	 OPTION_TIME, WORDS("off"), .max = 100 * NS_PER_MSEC,
	 .description = "How long the holder sleeps, as if preempted"},
	{"stall_every", WORKLOAD_FIELD(stall_every),
	 OPTION_NUMBER, WORDS("off"), .min = 1, .max = 1000000000,
	 .description = "A worker stalls once in this many of its acquisitions"},
	{"latency", WORKLOAD_FIELD(latency),
	 OPTION_WORD, WORDS("off", "on", "all"),
	 .description = "Time a sample of the acquisitions, or all of them"},
	{NULL},
};

/* Add an item to a list separated by commas. */
void
AppendListItem(StringInfo buf, const char *item)
{
	appendStringInfo(buf, "%s%s", buf->len > 0 ? ", " : "", item);
}

/* Give the options of these groups their defaults, in zeroed settings. */
void
SetInitialOptions(bits32 groups, void *settings)
{
	for (const Option *option = Options; option->name; option++)
		if ((option->group & groups) && option->initial != 0)
			*(int *) ((char *) settings + option->offset) = option->initial;
}

/* A number or a time, the latter in the largest unit that leaves it whole. */
static char *
QuantityText(const Option *option, int value)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};
	int unit = 0;

	if (option->type == OPTION_NUMBER || value == 0)
		return psprintf("%d", value);

	for (; value % 1000 == 0 && unit < 3; unit++)
		value /= 1000;
	return psprintf("%d%s", value, units[unit]);
}

char *
CpuListText(const CpuList *list)
{
	StringInfoData buf;

	if (list->all || list->count == 0)
		return pstrdup(list->all ? "all" : "unpinned");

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

/* The canonical spelling of an option's value. */
char *
OptionValueText(const Option *option, const void *settings)
{
	const void *field = (const char *) settings + option->offset;
	int value;

	if (option->type == OPTION_CPUS)
		return CpuListText(field);

	value = *(const int *) field;
	if (option->type == OPTION_WORD || (option->words && value == 0))
		return pstrdup(option->words[value]);
	return QuantityText(option, value);
}

/* The values that an option takes, in words. */
char *
OptionRangeText(const Option *option)
{
	StringInfoData buf;

	if (option->type == OPTION_CPUS)
		return pstrdup("unpinned, all, a list such as 0,2-5");

	initStringInfo(&buf);
	for (int i = 0; option->words && option->words[i]; i++)
		AppendListItem(&buf, option->words[i]);
	if (option->type != OPTION_WORD)
		AppendListItem(&buf, psprintf("%s to %s",
									  QuantityText(option, option->min),
									  QuantityText(option, option->max)));
	return buf.data;
}

/* Append key=value for each option in which settings differ from base. */
void
AppendChangedOptions(StringInfo buf, bits32 groups,
					 const void *settings, const void *base)
{
	for (const Option *option = Options; option->name; option++)
	{
		char *value;

		if (!(option->group & groups))
			continue;

		value = OptionValueText(option, settings);
		if (strcmp(value, OptionValueText(option, base)) != 0)
			appendStringInfo(buf, "%s%s=%s",
							 buf->len > 0 ? " " : "", option->name, value);
	}
}

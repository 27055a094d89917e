/*-------------------------------------------------------------------------
 *
 * strategy.c
 *	  The named strategies, and their text form.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "options/parser.h"
#include "options/spelling.h"
#include "options/strategy.h"
#include "options/workload.h"
#include "shared/delay.h"
#include "shared/delay_times.h"

const Option CommonOptions[] = {
	{"nesting_check", offsetof(Strategy, nesting_check), OPTION_WORD, WORDS("off", "on"),
	 .description = "Check a process-local flag on each acquire, to detect nested acquires"},
	{"extra", offsetof(Strategy, extra), OPTION_TIME, .max = 10 * NS_PER_MSEC,
	 .description = "Additional busy work under the lock, to simulate a known overhead"},
	{NULL},
};

/* For an option that is given in the wrong place, say where it belongs. */
const char *
WhoseOption(const char *name)
{
	for (const Preset *preset = Presets; preset->name; preset++)
		if (OptionNamed(preset->lock->options, name) || OptionNamed(CommonOptions, name))
			return psprintf("That is an option of some strategies, such as \"%s\".", preset->name);
	return NULL;
}

/* Returns the rows of WorkloadOptions that the text has set in the workload. */
static Bitmapset *
ReadStrategyOptions(const char *cursor, Strategy *strategy, Workload *workload)
{
	OptionTarget targets[] = {
		{LockTypeOf(strategy)->options, &strategy->options},
		{CommonOptions, strategy},
		{workload ? WorkloadOptions : NULL, workload},
	};

	ReadOptions(cursor, targets, lengthof(targets),
				psprintf("strategy \"%s\"", Presets[strategy->preset].name), WhoseOption);
	return targets[2].given;
}

/* Return the strategy that a name stands for when no options follow it. */
static Strategy
PresetStrategy(const Preset *preset)
{
	Strategy strategy = {.preset = (int) (preset - Presets)};

	SetInitialOptions(preset->lock->options, &strategy.options);
	(void) ReadStrategyOptions(preset->options, &strategy, NULL);
	return strategy;
}

/* Return a strategy's delay instruction, or DELAY_CPU if its lock has no such option. */
static Delay
DelayOf(const Strategy *strategy)
{
	const Option *option = OptionNamed(LockTypeOf(strategy)->options, "delay");

	if (option == NULL || option->words != DelayNames)
		return DELAY_CPU;
	return *(const Delay *) ((const char *) &strategy->options + option->offset);
}

/* Return why a strategy cannot run here, or NULL if it can. */
static const char *
StrategyUnavailable(const Strategy *strategy)
{
	const LockType *type = LockTypeOf(strategy);
	const char *reason = DelayUnavailable(DelayOf(strategy));

	return reason == NULL && type->unavailable ? type->unavailable(&strategy->options) : reason;
}

const char *
PresetUnavailable(const Preset *preset)
{
	Strategy strategy = PresetStrategy(preset);

	return StrategyUnavailable(&strategy);
}

/* Return a strategy's canonical spelling, without any workload options. */
static char *
StrategyText(const Strategy *strategy)
{
	const Preset *preset = &Presets[strategy->preset];
	Strategy base = PresetStrategy(preset);
	StringInfoData buf;

	initStringInfo(&buf);
	appendStringInfoString(&buf, preset->name);
	AppendChangedOptions(&buf, preset->lock->options, &strategy->options, &base.options);
	AppendChangedOptions(&buf, CommonOptions, strategy, &base);
	return buf.data;
}

/* Spell a preset as the first name of its lock plus options.  Returns NULL for that first name. */
char *
PresetExpansion(const Preset *preset)
{
	Strategy strategy = PresetStrategy(preset);

	strategy.preset = 0;
	while (LockTypeOf(&strategy) != preset->lock)
		strategy.preset++;
	return &Presets[strategy.preset] == preset ? NULL : StrategyText(&strategy);
}

static char *
AvailableStrategies(void)
{
	StringInfoData buf;

	initStringInfo(&buf);
	for (const Preset *preset = Presets; preset->name; preset++)
		if (!PresetUnavailable(preset))
			AppendListItem(&buf, preset->name);
	return buf.data;
}

static char *
AvailableDelays(void)
{
	StringInfoData buf;

	initStringInfo(&buf);
	for (Delay delay = 0; DelayNames[delay]; delay++)
		if (!DelayUnavailable(delay))
			AppendListItem(&buf, DelayNames[delay]);
	return buf.data;
}

/* Return the preset with this name, or NULL if there is none. */
const Preset *
PresetNamed(const char *name)
{
	for (const Preset *preset = Presets; preset->name; preset++)
		if (strcmp(preset->name, name) == 0)
			return preset;
	return NULL;
}

/* Return the preset that a strategy begins with; NULL if it is none of ours. */
const Preset *
PresetOf(const char *strategy)
{
	return PresetNamed(pnstrdup(strategy, strcspn(strategy, " ")));
}

const Preset *
FindPreset(const char *name)
{
	const Preset *preset = PresetNamed(name);

	if (preset == NULL)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown strategy \"%s\"", name),
				errhint("Available strategies: %s.", AvailableStrategies()));
	return preset;
}

/* Turn each time among the lock's options into a number of its delay instructions. */
static void
CountDelays(Strategy *strategy)
{
	for (const Option *option = LockTypeOf(strategy)->options; option && option->name; option++)
	{
		DelayCount *count = (DelayCount *) ((char *) &strategy->options + option->offset);

		if (option->type == OPTION_DELAYS && count->ns > 0)
			count->number = DelaysIn(count->ns, DelayOf(strategy));
	}
}

/*
 * Check that a canonical spelling can be parsed again.  It includes units that the
 * user may have omitted, so it can exceed the length limit although the input did not.
 */
static char *
CheckSpelling(char *text, const char *what)
{
	(void) NormalizeText(text, what);
	return text;
}

/*
 * Parse a strategy, and check that it can run here.  Any workload options in it are
 * applied to *workload.  Returns its canonical spelling.
 */
static char *
ReadStrategy(const char *text, Strategy *strategy, Workload *workload)
{
	const char *cursor = NormalizeText(text, "strategy");
	Bitmapset *overrides;
	const char *reason;
	char *spelling;

	*strategy = PresetStrategy(FindPreset(ReadName(&cursor)));
	overrides = ReadStrategyOptions(cursor, strategy, workload);

	reason = StrategyUnavailable(strategy);
	if (reason)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("strategy \"%s\" %s", StrategyText(strategy), reason),
				errhint("Available delays: %s. Available strategies: %s.",
						AvailableDelays(), AvailableStrategies()));

	spelling = StrategyText(strategy);
	for (int i = -1; (i = bms_next_member(overrides, i)) >= 0;)
		spelling = psprintf("%s %s=%s", spelling, WorkloadOptions[i].name,
							OptionValueText(&WorkloadOptions[i], workload));
	return CheckSpelling(spelling, "strategy");
}

char *
SpellStrategy(const char *text)
{
	Request request;

	ReadWorkload("", &request.workload);
	return ReadStrategy(text, &request.strategy, &request.workload);
}

/*
 * Fill in the strategy and workload of a request that can run here, or raise
 * an error.  Workload options in the strategy's text override the workload,
 * and stay part of the strategy's spelling, so that the candidates of an
 * experiment still have one workload in common.
 */
Spelling
ParseRequest(const char *strategy, const char *workload, Request *request)
{
	Spelling spelling;

	ReadWorkload(workload, &request->workload);
	spelling.workload = CheckSpelling(WorkloadText(&request->workload), "workload");
	spelling.strategy = ReadStrategy(strategy, &request->strategy, &request->workload);

	CheckWorkload(&request->workload, LockTypeOf(&request->strategy));
	CountDelays(&request->strategy);
	return spelling;
}

/*-------------------------------------------------------------------------
 *
 * strategy.c
 *	  The named strategies, and their text form.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "strategy.h"

#define STRATEGY(name, lock, options, description) {name, &(lock), options, description},
const Preset Presets[] = {
#include "locks/list.h"
	{NULL},
};

bits32
PresetOptionGroups(const Preset *preset)
{
	return preset->lock->options | OPTIONS_EVERY_LOCK;
}

/* The strategy that a name stands for on its own. */
static Strategy
PresetStrategy(const Preset *preset)
{
	Strategy strategy = {.preset = (int) (preset - Presets)};

	SetInitialOptions(PresetOptionGroups(preset), &strategy);
	ReadOptions(preset->options, PresetOptionGroups(preset), preset->name, &strategy);
	return strategy;
}

/* Why a strategy cannot run here, or NULL if it can. */
static const char *
StrategyUnavailable(const Strategy *strategy)
{
	const char *reason = LockTypeOf(strategy)->unavailable;

	return reason ? reason : DelayUnavailable(strategy->delay);
}

const char *
PresetUnavailable(const Preset *preset)
{
	Strategy strategy = PresetStrategy(preset);

	return StrategyUnavailable(&strategy);
}

/* A preset in terms of the first name for its lock; NULL for that name. */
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

const Preset *
FindPreset(const char *name)
{
	for (const Preset *preset = Presets; preset->name; preset++)
		if (strcmp(preset->name, name) == 0)
			return preset;

	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown strategy \"%s\"", name),
			errhint("Available strategies: %s.", AvailableStrategies()));
}

/* Read a strategy that can run here, or raise an error. */
Strategy
ParseStrategy(const char *text)
{
	const char *cursor = NormalizeText(text, "strategy");
	const Preset *preset = FindPreset(ReadName(&cursor));
	Strategy strategy = PresetStrategy(preset);
	const char *reason;

	ReadOptions(cursor, PresetOptionGroups(preset),
				psprintf("strategy \"%s\"", preset->name), &strategy);

	reason = StrategyUnavailable(&strategy);
	if (reason)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("strategy \"%s\" %s", StrategyText(&strategy), reason),
				errhint("Available delays: %s. Available strategies: %s.",
						AvailableDelays(), AvailableStrategies()));
	return strategy;
}

/* The canonical spelling. */
char *
StrategyText(const Strategy *strategy)
{
	const Preset *preset = &Presets[strategy->preset];
	Strategy base = PresetStrategy(preset);
	StringInfoData buf;

	initStringInfo(&buf);
	appendStringInfoString(&buf, preset->name);
	AppendChangedOptions(&buf, PresetOptionGroups(preset), strategy, &base);
	return buf.data;
}

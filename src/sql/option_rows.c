/*-------------------------------------------------------------------------
 *
 * option_rows.c
 *	  The rows of spinstress_options().
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "options/parser.h"
#include "options/spelling.h"
#include "options/strategy.h"
#include "options/workload.h"
#include "sql/option_rows.h"
#include "shared/rows.h"

/* Locks that wait alike declare the same option, each in its own table. */
static bool
TakesOption(const Preset *preset, const Option *option)
{
	const Option *own = OptionNamed(preset->lock->options, option->name);

	return own && strcmp(own->description, option->description) == 0;
}

/* Emit the options of a lock, or with no lock, those that all strategies take. */
static void
EmitOptions(FunctionCallInfo fcinfo, const Option *options, const Preset *owner)
{
	void *defaults = palloc0(Max(sizeof(Workload), sizeof(Strategy)));
	StressRow row = {0};

	SetInitialOptions(options, defaults);
	for (const Option *option = options; option && option->name; option++)
	{
		const Preset *first = NULL;
		List *takers = NIL;

		for (const Preset *preset = Presets; preset->name; preset++)
			if (owner == NULL || TakesOption(preset, option))
			{
				first = first ? first : preset;
				takers = lappend(takers, pstrdup(preset->name));
			}

		/* An option has one row, which the first strategy to take it emits. */
		if (first != owner && owner != NULL)
			continue;

		PutText(&row, option->name);
		PutText(&row, options == WorkloadOptions ? "workload" : "strategy");
		PutText(&row, OptionValueText(option, defaults));
		PutText(&row, OptionRangeText(option));
		PutText(&row, option->description);
		PutTexts(&row, takers);
		EmitRow(fcinfo, &row);
	}
}

void
EmitAllOptions(FunctionCallInfo fcinfo)
{
	for (const Preset *preset = Presets; preset->name; preset++)
		EmitOptions(fcinfo, preset->lock->options, preset);
	EmitOptions(fcinfo, CommonOptions, NULL);
	EmitOptions(fcinfo, WorkloadOptions, NULL);
}

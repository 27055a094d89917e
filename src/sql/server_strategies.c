/*-------------------------------------------------------------------------
 *
 * server_strategies.c
 *	  Tells the command how a server would wait under each strategy.
 *
 * The command passes the result to the library in src/swap/, or turns it into a patch,
 * so neither of those needs a parser.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "experiment/defaults.h"
#include "experiment/design.h"
#include "options/spelling.h"
#include "options/waiting.h"
#include "report/model/strings.h"
#include "sql/arguments.h"
#include "shared/rows.h"

PG_FUNCTION_INFO_V1(spinstress_ways);
PG_FUNCTION_INFO_V1(spinstress_default_ways);

/* Return a strategy's options as a JSON object.  Counts and times are plain numbers. */
static char *
OptionsJson(const Strategy *strategy)
{
	List *members = NIL;

	for (const Option *option = LockTypeOf(strategy)->options; option->name; option++)
	{
		const void *field = (const char *) &strategy->options + option->offset;
		int value = option->type == OPTION_DELAYS ? ((const DelayCount *) field)->number :
													*(const int *) field;

		if (option->type == OPTION_WORD || option->type == OPTION_NAME)
			AddText(members, "\"%s\":\"%s\"", option->name,
					OptionValueText(option, &strategy->options));
		else
			AddText(members, "\"%s\":%d", option->name, value);
	}
	return psprintf("{%s}", Joined(members, ","));
}

/*
 * _spinstress_ways(strategies, search) returns a row for each: its spelling, its lock, and that
 * lock's options, both as they lie in memory and as JSON.
 */
Datum
spinstress_ways(PG_FUNCTION_ARGS)
{
	bool search = FlagArg(fcinfo, 1);
	List *texts = StrategiesArg(fcinfo, 0);
	StressRow row = {0};

	BeginRows(fcinfo);
	if (search)
		texts = CandidatesToTune(texts);

	foreach_ptr (const char, text, texts)
	{
		Strategy strategy;

		CHECK_FOR_INTERRUPTS();
		PutText(&row, ParseWaiting(text, &strategy));
		PutText(&row, WaitingLock(&Presets[strategy.preset]));
		PutDatum(&row,
				 PointerGetDatum(cstring_to_text_with_len((const char *) &strategy.options,
														  sizeof(LockOptions))),
				 true);
		PutText(&row, OptionsJson(&strategy));
		EmitRow(fcinfo, &row);
	}
	return (Datum) 0;
}

/* _spinstress_default_ways(kinds, search) returns the default strategies for a real server. */
Datum
spinstress_default_ways(PG_FUNCTION_ARGS)
{
	return TextsDatum(DefaultServerStrategies(TextsArg(fcinfo, 0, "kinds"), FlagArg(fcinfo, 1)));
}

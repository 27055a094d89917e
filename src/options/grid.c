/*-------------------------------------------------------------------------
 *
 * grid.c
 *	  Expands a grid of strategies, such as "ttas count=1|4 spins=10|100".
 *
 * The name, and the value of any option, may have alternatives.  This file only
 * cuts the text apart, and leaves what the pieces mean to the parser.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "options/grid.h"
#include "options/parser.h"
#include "options/strategy.h"
#include "shared/texts.h"

/* Return where the name of the next option begins, or else the end of the text. */
static const char *
NextOption(const char *text)
{
	const char *start = strchr(text, '=');

	if (start == NULL)
		return text + strlen(text);
	while (start > text && start[-1] == ' ')
		start--;
	while (start > text && strchr(" ,|", start[-1]) == NULL)
		start--;
	return start;
}

/* Return each text combined with the prefix and each alternative between start and end. */
static List *
Multiply(const List *texts, const char *prefix, const char *start, const char *end)
{
	const char *alternatives = pnstrdup(start, end - start);
	List *products = NIL;
	ListCell *cell;

	foreach (cell, texts)
	{
		const char *next = alternatives;

		for (;;)
		{
			int length = (int) strcspn(next, "|");

			if (list_length(products) == MAX_GRID)
				ereport(ERROR,
						errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the grid has over %d strategies", MAX_GRID),
						errhint("Give fewer alternatives, and search more finely around the winner afterwards."));
			products = lappend(products,
							   psprintf("%s %s%.*s", (char *) lfirst(cell), prefix, length, next));
			if (next[length] == '\0')
				break;
			next += length + 1;
		}
	}
	return products;
}

/* List each combination once, in canonical spelling.  The last option varies fastest. */
List *
ExpandGrid(const char *text)
{
	const char *cursor = NormalizeText(text, "strategy");
	const char *end = NextOption(cursor);
	List *strategies = NIL;
	List *texts;
	ListCell *cell;

	if (strchr(cursor, '|') == NULL)
		return list_make1(SpellStrategy(text));

	texts = Multiply(list_make1(pstrdup("")), "", cursor, end);
	while (*end != '\0')
	{
		const char *name = end;
		const char *value = strchr(name, '=') + 1;

		end = NextOption(value);
		texts = Multiply(texts, pnstrdup(name, value - name), value, end);
	}

	foreach (cell, texts)
	{
		CHECK_FOR_INTERRUPTS();
		strategies = AppendNewText(strategies, SpellStrategy(lfirst(cell)));
	}
	return strategies;
}

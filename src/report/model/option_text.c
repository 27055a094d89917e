/*-------------------------------------------------------------------------
 *
 * option_text.c
 *	  Finds options in the canonical text of a strategy or a workload.
 *
 * Unlike the parser in options/, this raises no errors: a trial may have any text, or come
 * from another version.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/compat.h"
#include "report/model/option_text.h"
#include "report/model/strings.h"

/* If a word of a text sets the option of this name, return its value; otherwise NULL. */
static char *
ValueInWord(char *word, const char *name)
{
	size_t length = strlen(name);

	return strncmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

/* Return the value that a text gives an option; NULL if it does not name the option. */
char *
OptionInText(const char *text, const char *name)
{
	/* This runs several times for every trial, and most texts lack most options. */
	if (strstr(text, name) == NULL)
		return NULL;
	foreach_ptr (char, word, SplitText(text, ' '))
		if (ValueInWord(word, name))
			return ValueInWord(word, name);
	return NULL;
}

/*
 * Return the value that a workload's option had in a run; NULL if it had its default.  The
 * strategy's text overrides the workload's.
 */
char *
OptionOfRun(const Trial *run, const char *name)
{
	char *override = OptionInText(run->strategy, name);

	return override ? override : OptionInText(run->workload, name);
}

char *
WithoutOption(const char *text, const char *name)
{
	List *words = NIL;

	foreach_ptr (char, word, SplitText(text, ' '))
		if (ValueInWord(word, name) == NULL)
			words = lappend(words, word);
	return Joined(words, " ");
}

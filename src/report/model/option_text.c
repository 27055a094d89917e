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

/* Return a workload without one option, whose name is given with its equals sign. */
char *
WithoutOption(const char *workload, const char *option)
{
	List *words = NIL;

	foreach_ptr (char, word, SplitText(workload, ' '))
		if (strncmp(word, option, strlen(option)) != 0)
			words = lappend(words, word);
	return Joined(words, " ");
}

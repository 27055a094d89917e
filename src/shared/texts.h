/*-------------------------------------------------------------------------
 *
 * texts.h
 *	  Strings that may be NULL, and lists of strings as sets that keep their order.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TEXTS_H
#define SPINSTRESS_TEXTS_H

#include "nodes/pg_list.h"

static inline bool
SameText(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Return the index of a string in a list, or -1 if it is not there. */
static inline int
PlaceOfText(const List *texts, const char *text)
{
	ListCell *cell;

	foreach (cell, texts)
		if (strcmp(lfirst(cell), text) == 0)
			return foreach_current_index(cell);
	return -1;
}

static inline bool
HasText(const List *texts, const char *text)
{
	return PlaceOfText(texts, text) >= 0;
}

/* Add a copy of a string, unless it is NULL or there already. */
static inline List *
AppendNewText(List *texts, const char *text)
{
	return text == NULL || HasText(texts, text) ? texts : lappend(texts, pstrdup(text));
}

#endif /* SPINSTRESS_TEXTS_H */

/*-------------------------------------------------------------------------
 *
 * strings.h
 *	  Measures, cuts and joins strings that may be anybody's, in any encoding.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_STRINGS_H
#define SPINSTRESS_MODEL_STRINGS_H

#include "nodes/pg_list.h"

/* Append to a list of texts, as psprintf() would print. */
#define AddText(texts, ...) ((texts) = lappend(texts, psprintf(__VA_ARGS__)))

extern char *Printable(const char *text, bool keep_lines);
extern int TextWidth(const char *text);
extern int BytesThatFit(const char *text, int width);
extern char *Shortened(const char *text, int width);
extern char *Cleaned(const char *text, int width);
extern List *SplitText(const char *text, char separator);
extern char *Joined(const List *texts, const char *separator);

#endif /* SPINSTRESS_MODEL_STRINGS_H */

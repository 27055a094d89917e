/*-------------------------------------------------------------------------
 *
 * words.h
 *	  Numbers, lists and texts as a report writes them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_WORDS_H
#define SPINSTRESS_WORDS_H

#include "nodes/pg_list.h"

/* Append to a list of texts, as psprintf() would print. */
#define AddText(texts, ...) ((texts) = lappend(texts, psprintf(__VA_ARGS__)))

/* A part of a sentence that may be absent. */
#define TextIf(condition, ...) ((condition) ? psprintf(__VA_ARGS__) : "")

/* These return NULL for NaN and infinity. */
extern char *NumberText(double value);
extern char *NanosecondsText(double ns);
extern char *RatioText(double ratio);
extern char *FairnessText(double fairness);
extern char *ShareText(double share);
extern char *CountText(double count);

extern char *Percent(double ratio, bool outwards);
extern char *Counted(double count, const char *noun);
extern char *Joined(const List *texts, const char *separator);
extern char *Enumerated(const List *texts, int most);
extern char *Capitalized(const char *text);
extern char *Printable(const char *text, bool keep_lines);
extern int TextWidth(const char *text);
extern int BytesThatFit(const char *text, int width);
extern char *Shortened(const char *text, int width);
extern char *Cleaned(const char *text, int width);
extern List *SplitText(const char *text, char separator);
extern List *WrappedLines(const char *text, int width);

#endif /* SPINSTRESS_WORDS_H */

/*-------------------------------------------------------------------------
 *
 * words.h
 *	  Numbers, lists and texts as a report writes them.
 *
 * The functions that write a number return NULL for NaN and infinity.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_RENDER_WORDS_H
#define SPINSTRESS_RENDER_WORDS_H

#include "nodes/pg_list.h"

/* A part of a sentence that may be absent. */
#define TextIf(condition, ...) ((condition) ? psprintf(__VA_ARGS__) : "")

typedef enum Rounding
{
	ROUND_DOWN,
	ROUND_UP
} Rounding;

extern char *NumberText(double value);
extern char *RoughText(double value);
extern char *GroupedText(double value);
extern char *NanosecondsText(double ns);
extern char *RatioText(double ratio);
extern char *FairnessText(double fairness);
extern char *ShareText(double share);
extern char *CountText(double count);
extern char *Percent(double ratio);
extern char *BoundText(double bound, Rounding rounding);
extern char *BoundPercent(double bound, Rounding rounding);
extern char *Counted(double count, const char *noun);
extern char *Enumerated(const List *texts, int most);
extern char *Capitalized(const char *text);
extern List *WrappedLines(const char *text, int width);

#endif /* SPINSTRESS_RENDER_WORDS_H */

/*-------------------------------------------------------------------------
 *
 * options.h
 *	  The options of strategies and workloads, and the parser that reads them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_OPTIONS_H
#define SPINSTRESS_OPTIONS_H

#include "lib/stringinfo.h"

#include "settings.h"

/* Options come in groups.  A lock names the groups that it takes. */
typedef enum OptionGroup
{
	OPTIONS_WORKLOAD = 1 << 0, /* sets a Workload; all others a Strategy */
	OPTIONS_EVERY_LOCK = 1 << 1,
	OPTIONS_DELAY = 1 << 2,
	OPTIONS_SPIN = 1 << 3,
	OPTIONS_FUTEX = 1 << 4,
	OPTIONS_SYSV = 1 << 5
} OptionGroup;

typedef enum OptionType
{
	OPTION_WORD,   /* an int: the word's place in "words" */
	OPTION_NUMBER, /* an int */
	OPTION_TIME,   /* an int, in nanoseconds */
	OPTION_CPUS	   /* a CpuList */
} OptionType;

typedef struct Option
{
	const char *name;
	OptionGroup group;
	size_t offset; /* of its field */
	OptionType type;
	const char *const *words; /* for a number or time: a name for 0 */
	int min;
	int max;
	int initial;
	const char *description;
} Option;

/* options.c */
extern const Option Options[]; /* ends with a NULL name */
extern const char *const DelayNames[];

extern void SetInitialOptions(bits32 groups, void *settings);
extern void AppendChangedOptions(StringInfo buf, bits32 groups,
								 const void *settings, const void *base);
extern char *OptionValueText(const Option *option, const void *settings);
extern char *CpuListText(const CpuList *list);
extern char *OptionRangeText(const Option *option);
extern void AppendListItem(StringInfo buf, const char *item);

/* parser.c */
extern const char *NormalizeText(const char *text, const char *what);
extern char *ReadName(const char **cursor);
extern void ReadOptions(const char *cursor, bits32 groups, const char *owner,
						void *settings);

#endif /* SPINSTRESS_OPTIONS_H */

/*-------------------------------------------------------------------------
 *
 * parser.h
 *	  Reads the key=value pairs of strategies and workloads.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_PARSER_H
#define SPINSTRESS_PARSER_H

#include "nodes/bitmapset.h"

#include "shared/option.h"

/* A table of options, and the structure that they are read into. */
typedef struct OptionTarget
{
	const Option *options; /* NULL for none */
	void *settings;
	Bitmapset *given; /* the rows that the text has named */
} OptionTarget;

/* Called for a name that is in none of the tables.  Returns a detail, or NULL. */
typedef const char *(*ExplainOption)(const char *name);

extern const Option *OptionNamed(const Option *options, const char *name);
extern void SetInitialOptions(const Option *options, void *settings);
extern const char *NormalizeText(const char *text, const char *what);
extern char *ReadName(const char **cursor);
extern void ReadOptions(const char *cursor, OptionTarget *targets, int ntargets, const char *owner,
						ExplainOption explain);

#endif /* SPINSTRESS_PARSER_H */

/*-------------------------------------------------------------------------
 *
 * strategy.h
 *	  The named strategies, and their text form.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_STRATEGY_H
#define SPINSTRESS_STRATEGY_H

#include "worker/presets.h"

/* The canonical texts of a request. */
typedef struct Spelling
{
	char *strategy;
	char *workload;
} Spelling;

/* The options that every strategy takes, besides those of its lock. */
extern const Option CommonOptions[];

extern const Preset *PresetNamed(const char *name);
extern const Preset *PresetOf(const char *strategy);
extern const Preset *FindPreset(const char *name);
extern const char *WhoseOption(const char *name);
extern const char *PresetUnavailable(const Preset *preset);
extern char *PresetExpansion(const Preset *preset);
extern char *SpellStrategy(const char *text);
extern Spelling ParseRequest(const char *strategy, const char *workload, Request *request);

#endif /* SPINSTRESS_STRATEGY_H */

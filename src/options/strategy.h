/*-------------------------------------------------------------------------
 *
 * strategy.h
 *	  The named strategies, and their text form.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_STRATEGY_H
#define SPINSTRESS_STRATEGY_H

#include "shared/lock.h"
#include "shared/request.h"

/* A name in the list: a lock, and options that replace its defaults. */
typedef struct Preset
{
	const char *name;
	const LockType *lock;
	const char *options;
	const char *gist;
	const char *description;
} Preset;

/* The canonical texts of a request. */
typedef struct Spelling
{
	char *strategy;
	char *workload;
} Spelling;

extern const Preset Presets[]; /* ends with a NULL name */

/* The options that every strategy takes, besides those of its lock. */
extern const Option CommonOptions[];

static inline const LockType *
LockTypeOf(const Strategy *strategy)
{
	return Presets[strategy->preset].lock;
}

extern const Preset *PresetNamed(const char *name);
extern const Preset *FindPreset(const char *name);
extern const char *WhoseOption(const char *name);
extern const char *PresetUnavailable(const Preset *preset);
extern char *PresetExpansion(const Preset *preset);
extern char *SpellStrategy(const char *text);
extern Spelling ParseRequest(const char *strategy, const char *workload, Request *request);

#endif /* SPINSTRESS_STRATEGY_H */

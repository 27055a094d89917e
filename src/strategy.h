/*-------------------------------------------------------------------------
 *
 * strategy.h
 *	  The named strategies, and their text form.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_STRATEGY_H
#define SPINSTRESS_STRATEGY_H

#include "lock.h"

/* A name in the list: a lock, and options that replace its defaults. */
typedef struct Preset
{
	const char *name;
	const LockType *lock;
	const char *options;
	const char *description;
} Preset;

extern const Preset Presets[]; /* ends with a NULL name */

static inline const LockType *
LockTypeOf(const Strategy *strategy)
{
	return Presets[strategy->preset].lock;
}

extern const Preset *FindPreset(const char *name);
extern bits32 PresetOptionGroups(const Preset *preset);
extern const char *PresetUnavailable(const Preset *preset);
extern char *PresetExpansion(const Preset *preset);
extern Strategy ParseStrategy(const char *text);
extern char *StrategyText(const Strategy *strategy);

#endif /* SPINSTRESS_STRATEGY_H */

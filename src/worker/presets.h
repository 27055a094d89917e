/*-------------------------------------------------------------------------
 *
 * presets.h
 *	  Every strategy, with its lock and the loop that was compiled for it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_PRESETS_H
#define SPINSTRESS_PRESETS_H

#include "shared/lock.h"
#include "shared/request.h"

struct LoopState;
typedef uint64 (*LoopFunction)(struct LoopState *loop, uint64 iters);

/* An entry of locks/list.h, which names a lock and any options that override its defaults. */
typedef struct Preset
{
	const char *name;
	const LockType *lock;
	LoopFunction loop;
	const char *options;
	const char *phrase; /* a few words, for the reader of a report */
	const char *description;
} Preset;

extern const Preset Presets[]; /* ends with a NULL name */

static inline const LockType *
LockTypeOf(const Strategy *strategy)
{
	return Presets[strategy->preset].lock;
}

#endif /* SPINSTRESS_PRESETS_H */

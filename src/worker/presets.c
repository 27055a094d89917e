/*-------------------------------------------------------------------------
 *
 * presets.c
 *	  Every strategy, with its lock and the loop that was compiled for it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "worker/presets.h"

/* loop.c tells where these names come from. */
#define STRATEGY(name, file, options, phrase, description) \
	extern const LockType Lock_##file; \
	extern uint64 Lock_##file##_loop(struct LoopState *loop, uint64 iters);
#include "locks/list.h"
#undef STRATEGY

#define STRATEGY(name, file, options, phrase, description) \
	{name, &Lock_##file, Lock_##file##_loop, options, phrase, description},

const Preset Presets[] = {
#include "locks/list.h"
	{NULL},
};

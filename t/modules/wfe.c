/*-------------------------------------------------------------------------
 *
 * wfe.c
 *	  Tells, on any CPU, whether the read-write spinlocks would wait with WFE.
 *
 * It is part of the library of probe.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"

#include "shared/delay.h"

PG_FUNCTION_INFO_V1(probe_wfe);

static pg_atomic_uint32 Phase;
static bool WouldWait;

/* The instruction waits if the word is "busy".  One poll is enough. */
static void
NoteDelay(Delay delay, const volatile void *word, uint32 busy)
{
	WouldWait = *(const volatile uint32 *) word == busy;
	pg_atomic_write_u32(&Phase, PHASE_STOPPED);
}

#undef CALL_WITH_DELAY
#define CALL_WITH_DELAY(delay, function, ...) ((void) (delay), function(__VA_ARGS__, DELAY_WFE))
#define ExecuteDelay NoteDelay

extern const LockType CasLock;
extern const LockType AddLock;

#define MyLock CasLock
#include "locks/rw_cas.c" /* NOLINT(bugprone-suspicious-include) */
#undef MyLock
#define MyLock AddLock
#include "locks/rw_add.c" /* NOLINT(bugprone-suspicious-include) */

/* probe_wfe(adds, reads, word) waits for a lock with this word, and delays before its first
 * attempt. */
Datum
probe_wfe(PG_FUNCTION_ARGS)
{
	const LockType *type = PG_GETARG_BOOL(0) ? &AddLock : &CasLock;
	SpinOptions options = {.count.number = 1, .spins = 1};
	uint32 word = (uint32) PG_GETARG_INT64(2);
	Waiter me = {.phase = &Phase};

	memcpy(&me.options, &options, sizeof(options));
	pg_atomic_init_u32(&Phase, 0);
	(void) (PG_GETARG_BOOL(1) ? type->read_protocol : type->protocol).wait(&me, &word);
	PG_RETURN_BOOL(WouldWait);
}

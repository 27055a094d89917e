/*-------------------------------------------------------------------------
 *
 * postgres.c
 *	  The server's spinlock, in a loop that counts and can be stopped.
 *
 * Every step uses the server's own code: TAS, TAS_SPIN, perform_spin_delay() and
 * finish_spin_delay().  Only the loop around them is ours, because s_lock() does not
 * report how often it spun, and cannot be made to give up.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/server_tas.h"
#include "locks/server_wait.h"

typedef struct PostgresOptions
{
	int spins; /* 0: adaptive */
} PostgresOptions;

static const Option PostgresOptionTable[] = {
	{"spins", offsetof(PostgresOptions, spins), OPTION_NUMBER, WORDS("adaptive"), .min = 1,
	 .max = 1000000000,
	 .description = "Fixed value for spins_per_delay; adaptive lets the server adjust it as usual"},
	{NULL},
};

static void
PostgresPrepare(Waiter *me)
{
	const PostgresOptions *options = OptionsOf(me);

	if (options->spins > 0)
		set_spins_per_delay(options->spins);
}

static void
PostgresInit(void *state, const LockSet *set, int number)
{
	SpinLockInit((slock_t *) state);
}

static pg_always_inline bool
PostgresRetry(Waiter *me, void *state)
{
	return !SERVER_TAS_SPIN((volatile slock_t *) state);
}

static pg_always_inline bool
PostgresWait(Waiter *me, void *state)
{
	const PostgresOptions *options = OptionsOf(me);

	return WaitAsServer(me, state, PostgresRetry, options->spins == 0);
}

const LockType MyLock = {
	.protocol = {ServerTasTry, PostgresWait, ServerTasRelease},
	.options = PostgresOptionTable,
	.size = sizeof(slock_t),
	.counts_spins = true,
	.counts_sleeps = true,
	.unavailable = ServerTasUnavailable,
	.init = PostgresInit,
	.prepare = PostgresPrepare,
};

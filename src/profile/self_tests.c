/*-------------------------------------------------------------------------
 *
 * self_tests.c
 *	  Tests that the server's acquisitions are really counted.
 *
 * If the compiler has inlined a lock function, or a patch does without it, we never see the calls.
 * So we call functions of the server that are known to take locks, and check the counts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "executor/spi.h"

#include "profile/counters.h"

/* Return how many calls of one kind are counted while a function of the server runs. */
static int64
CallsIn(XLogRecPtr (*function)(void), Access access)
{
	int64 calls = 0;

	/* In a new generation, the first call that is counted resets our counters. */
	uint32 generation = pg_atomic_add_fetch_u32(&Profile->generation, 1);

	(void) function();
	if (MyCounters == NULL || MyCounters->generation != generation)
		return 0;

	for (int i = 0; i < MyCounters->site_count; i++)
		if (MyCounters->sites[i].key.access == access)
			calls += MyCounters->sites[i].count;
	return calls;
}

/*
 * Make the server take each WAL insertion lock.  Returns their number, or 0 if we missed any call.
 */
int
CountWalInsertLocks(void)
{
	int64 taken = CallsIn(GetLastImportantRecPtr, ACCESS_EXCLUSIVE);
	int64 released = CallsIn(GetLastImportantRecPtr, ACCESS_RELEASE);

	return taken == released ? (int) taken : 0;
}

/* Make the server take one spinlock, without a wait.  Returns whether that was counted. */
bool
SpinlocksAreCounted(void)
{
	return CallsIn(GetRedoRecPtr, ACCESS_SPIN) == 1;
}

/* Run a query that locks a table, a page and a row.  Returns whether each was counted. */
CountedInQuery
TestQuery(void)
{
	CountedInQuery counted = {0};

	(void) pg_atomic_fetch_add_u32(&Profile->generation, 1);
	SPI_connect();
	(void) SPI_execute("SELECT FROM pg_catalog.pg_language LIMIT 1 FOR KEY SHARE", false, 0);
	SPI_finish();

	for (int i = 0; i < MyCounters->site_count; i++)
	{
		SiteKey key = MyCounters->sites[i].key;

		counted.table |= key.access == ACCESS_LOCK;
		counted.page |= key.tranche == PAGE_TRANCHE;
		counted.row |= key.access == ACCESS_ROW;
	}
	return counted;
}

/*-------------------------------------------------------------------------
 *
 * claim.c
 *	  The claim that keeps all other callers from making runs.
 *
 * Two runs at once would measure each other, and one that slipped in between
 * two runs of a sweep would end the sweep.  The claim is an advisory lock that
 * belongs to no database, so it covers them all, and no SQL function can take
 * it.  One caller may take it several times over.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/lock.h"

#include "leader/claim.h"

static LOCKTAG
ClaimTag(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, InvalidOid, 0x7370696e, 0x73747273, 1); /* "spinstrs" */
	return tag;
}

static void
Claim(bool for_connection)
{
	LOCKTAG tag = ClaimTag();

	if (LockAcquire(&tag, ExclusiveLock, for_connection, true) == LOCKACQUIRE_NOT_AVAIL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("another spinstress run is in progress on this server"),
				errhint("Two runs would disturb each other. Wait for the other to end; pg_locks shows it as an advisory lock in database 0."));
}

/* Until ReleaseServer(), or an error. */
void
ClaimServer(void)
{
	Claim(false);
}

void
ReleaseServer(void)
{
	LOCKTAG tag = ClaimTag();

	LockRelease(&tag, ExclusiveLock, false);
}

/* For a client that makes the runs of a sweep one statement at a time. */
void
ClaimServerForConnection(void)
{
	Claim(true);
}

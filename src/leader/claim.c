/*-------------------------------------------------------------------------
 *
 * claim.c
 *	  The lock that allows only one session at a time to make runs.
 *
 * Two runs at once would disturb each other's timings.  If another session started a
 * run between two runs of a sweep, the sweep would fail.  So a session first claims
 * the server, by taking an advisory lock.
 *
 * The lock belongs to no database, so it covers all of them, and no SQL function can
 * take it.  A session may take it more than once.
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

/* Claim the server until ReleaseServer() is called, or an error is raised. */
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

/* Claim the server at session level, for a client that makes one run in each statement. */
void
ClaimServerForConnection(void)
{
	Claim(true);
}

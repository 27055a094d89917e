/*-------------------------------------------------------------------------
 *
 * succession.c
 *	  Finds hot spots that move, such as the last page of an index.
 *
 * Over a whole run, no single one of those pages is busy.  But a client that locks one mostly finds
 * that it is the page which another client has locked last.  So for each family of locks we keep
 * the latest exclusive acquisitions.  The share of acquisitions that follow another client in this
 * way is the share of the family's busiest lock if the load is spread evenly or is all on one
 * lock.  Otherwise it is lower.
 *
 * All clients write this table, which slows them down.  It is therefore used only in a run whose
 * purpose is to show which locks are shared.  We take no lock on it, since a race can only misjudge
 * one acquisition.  Two families that meet in one element make each other look less busy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "profile/counters.h"

/* Note an exclusive acquisition.  Is it of the lock that another client has had last? */
bool
FollowsAnotherClient(const Identity *identity)
{
	Succession *latest = &Profile->successions[identity->family % MAX_FAMILIES_FOLLOWED];
	int client = MyClient();

	if (!Profile->follows_clients || client == 0)
		return false;

	if (latest->client != client)
	{
		latest->others_lock = latest->lock;
		latest->client = client;
	}
	latest->lock = identity->lock;
	return latest->others_lock == identity->lock;
}

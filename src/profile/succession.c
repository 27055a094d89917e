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
 * purpose is to show which locks are shared.  We take no lock on it, since a race can only make us
 * miss one acquisition.  Two families that meet in one element make each other look less busy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "profile/counters.h"

/*
 * An acquisition is kept in one word, so that nobody can read a half of it.  The lowest bits have
 * its client's pid, and the others are the lowest of its lock's number.
 */
#define PID_BITS 22
#define PID_MASK ((UINT64CONST(1) << PID_BITS) - 1)

/*
 * Note an exclusive acquisition.  Is it of the lock that another client has had last?
 *
 * For a heavyweight lock or a row, call this before any wait.  Their holds are long, so the lock
 * that is granted next is seldom the one that another client has just got.
 */
bool
FollowsAnotherClient(const Identity *identity)
{
	Succession *family = &Profile->successions[identity->family % MAX_FAMILIES_FOLLOWED];
	uint64 ours;
	uint64 theirs;

	if (!Profile->follows_clients || MyClient() == 0)
		return false;

	ours = identity->lock << PID_BITS | MyClient();
	theirs = pg_atomic_read_u64(&family->latest);
	if (((theirs ^ ours) & PID_MASK) == 0)
		theirs = pg_atomic_read_u64(&family->earlier);
	else
		pg_atomic_write_u64(&family->earlier, theirs);
	pg_atomic_write_u64(&family->latest, ours);

	return theirs != ours && ((theirs ^ ours) & ~PID_MASK) == 0;
}

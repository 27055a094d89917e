/*-------------------------------------------------------------------------
 *
 * sites.h
 *	  Counts a call under its site.  This is inline, since it runs for every lock that is taken.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SITES_H
#define SPINSTRESS_SITES_H

#include "profile/counters.h"
#include "profile/lines/write_log.h"

/* Return a number that identifies a call site among those of all processes. */
static inline int
SiteNumber(const ProcessCounters *counters, const CallSite *site)
{
	return (int) ((counters - Profile->processes) * MAX_CALL_SITES + (site - counters->sites));
}

/* Return the hash bucket of a site, or if the site is new, the free bucket for it. */
static pg_always_inline int16 *
FindBucket(SiteKey key)
{
	/* Any odd factor will do that keeps the tranches of one caller some buckets apart. */
	size_t hash = (uintptr_t) key.caller + (size_t) key.tranche * 37 + key.access + key.mode;

	for (size_t place = hash;; place++)
	{
		int16 *bucket = &MyCounters->buckets[place % SITE_BUCKETS];
		const SiteKey *found;

		if (*bucket == 0)
			return bucket;
		found = &MyCounters->sites[*bucket - 1].key;
		if (found->caller == key.caller && found->tranche == key.tranche &&
			found->access == key.access && found->mode == key.mode &&
			found->gives_up == key.gives_up)
			return bucket;
	}
}

/*
 * Count a call, and return its site.  "func" is the caller's name, if that is known.  Returns NULL
 * in a process without a PGPROC, which has no counters, and for the calls that we make ourselves.
 */
static pg_always_inline CallSite *
Count(SiteKey key, const char *func)
{
	int16 number;
	CallSite *site;

	if (unlikely(MyProc == NULL || Paused))
		return NULL;
	if (unlikely(pg_atomic_read_u32(&Profile->generation) != MyGeneration))
		AttachCounters();

	number = *FindBucket(key);
	if (unlikely(number == 0))
		number = MakeSite(key, func);
	site = &MyCounters->sites[number - 1];
	site->count++;
	return site;
}

/* Count the acquisition of an LWLock, a page's lock or a spinlock, and sample it if that is due. */
static pg_always_inline CallSite *
CountAcquisition(SiteKey key, const char *func, const volatile void *lock)
{
	CallSite *site = Count(key, func);

	if (unlikely(TimedHolds > 0))
		NoteCall(lock, false);
	if (site && unlikely(site->count >= site->next_sample || Profile->follows_clients))
		NoteAcquisition(site, lock);
	return site;
}

/* The same for an LWLock or a page's lock, which has just been acquired. */
static pg_always_inline void
CountHold(SiteKey key, const volatile void *lock)
{
	const CallSite *site = CountAcquisition(key, NULL, lock);

	if (unlikely(MyWritePhase == PHASE_WRITES) && site)
		NoteLockTaken(lock, SiteNumber(MyCounters, site), key.access != ACCESS_SHARED);
}

/* Call this just before such a lock is released. */
static pg_always_inline void
NoteRelease(const volatile void *lock)
{
	if (unlikely(TimedHolds > 0))
		NoteCall(lock, true);
	if (unlikely(MyWritePhase == PHASE_WRITES))
		NoteLockReleased(lock);
}

#endif /* SPINSTRESS_SITES_H */

/*-------------------------------------------------------------------------
 *
 * samples.c
 *	  Chooses the acquisitions to sample, and records the samples by their lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"

#include "profile/counters.h"
#include "shared/prng.h"

/*
 * A site's period is the mean number of calls between two samples.  A site that is seldom called
 * needs samples too, so the period begins at one, and grows by one with every CALLS_PER_STEP calls.
 */
#define CALLS_PER_STEP 64
#define LONGEST_PERIOD 1000

#define MAX_PROBES 8

/*
 * Return the period that suits a site.  Long and uneven holds matter most.  So where the root mean
 * square of the holds is over short_hold nanoseconds, the period is shorter in proportion.
 */
double
UsualPeriod(const CallSite *site, double short_hold)
{
	int64 steps = Min(site->count / CALLS_PER_STEP, LONGEST_PERIOD);
	double rms_hold = sqrt(site->squares / Max(site->weight, 1));

	return rms_hold > short_hold ? (double) steps * short_hold / rms_hold : (double) steps;
}

/*
 * Return the sample for a site's latest call, and choose the next call to sample.  The gap is
 * random, so that it cannot match a cycle of the load.
 */
Sample
ChooseSample(CallSite *site, double period, bool follows)
{
	static Prng prng;
	Sample sample = {site, site->period, follows};

	site->period = 1 + (int32) period;

	/* The gap is from 1 to 2 * period - 1, so its mean is the period. */
	prng += MyProcPid;
	site->next_sample = site->count + 1 + RandomBelow(&prng, 2 * site->period - 1);
	return sample;
}

/*
 * Find the entry with the same keys as this empty one.  A new one replaces the nearby entry with
 * the fewest samples, so the busy locks stay however many others there are.  The replaced samples
 * are still in their site's totals.
 */
static Entry *
FindEntry(Entry key)
{
	uint32 place =
		murmurhash32((uint32) (key.lock ^ key.lock >> 32) + murmurhash32(key.site) + key.client);
	Entry *least = NULL;

	for (uint32 probe = 0; probe < MAX_PROBES; probe++)
	{
		Entry *entry = &MyCounters->entries[(place + probe) % MAX_ENTRIES];

		if (entry->lock == key.lock && entry->client == key.client && entry->site == key.site &&
			entry->moving == key.moving)
			return entry;
		if (least == NULL || entry->samples < least->samples)
			least = entry;
	}
	*least = key;
	return least;
}

static void
AddToEntry(Sample sample, const Identity *identity, double length, bool moving)
{
	int16 site = (int16) (sample.site - MyCounters->sites);
	Entry *entry =
		FindEntry((Entry){moving ? identity->family : identity->lock, MyClient(), site, moving});

	entry->samples++;
	entry->weight += (double) sample.weight;
	entry->held += (double) sample.weight * length;
	entry->object = identity->object;
}

/* Record a sample whose hold has had this length. */
void
RecordSample(Sample sample, const Identity *identity, double length)
{
	CallSite *site = sample.site;

	site->samples++;
	site->weight += (double) sample.weight;
	site->held += (double) sample.weight * length;
	site->squares += (double) sample.weight * length * length;
	site->longest = Max(site->longest, (int64) length);
	if (MyClient() == 0)
		return;

	site->for_client = true;
	AddToEntry(sample, identity, length, false);
	if (sample.follows)
		AddToEntry(sample, identity, length, true);
}

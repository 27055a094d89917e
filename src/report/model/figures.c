/*-------------------------------------------------------------------------
 *
 * figures.c
 *	  Adds the figures that trials have no columns for: those of readers, writers and
 *	  transactions.
 *
 * The record has them for each batch, worker count and candidate.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "report/model/figures.h"
#include "report/model/findings.h"
#include "report/model/record.h"
#include "shared/texts.h"

typedef struct Place
{
	pg_uuid_t batch;
	double workers;
	double candidate;
} Place;

/* The runs of one candidate in one batch at one worker count. */
typedef struct PlaceEntry
{
	Place place;
	double ms;
	CaseResult *result; /* NULL if none of them is reported on */
} PlaceEntry;

static PlaceEntry *
EntryOfTrial(HTAB *places, const Trial *trial)
{
	Place place = {trial->batch, trial->workers, trial->candidate};
	bool found;
	PlaceEntry *entry = hash_search(places, &place, HASH_ENTER, &found);

	CHECK_FOR_INTERRUPTS();
	if (!found)
		*entry = (PlaceEntry){place};
	return entry;
}

/* Return the entry that an item of the record names; NULL unless that has a result. */
static const PlaceEntry *
EntryOfItem(HTAB *places, const Json *item)
{
	char *batch = TextOf(item, "batch");
	Place place = {.workers = NumberOf(item, "workers"), .candidate = NumberOf(item, "candidate")};
	const PlaceEntry *entry;

	if (batch)
		place.batch = *DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(batch)));
	entry = hash_search(places, &place, HASH_FIND, NULL);
	return entry && entry->result ? entry : NULL;
}

static void
ReadWaits(const PlaceEntry *entry, const Json *item)
{
	ModeFigures *mode =
		&entry->result->modes[SameText(TextOf(item, "mode"), "read") ? MODE_READ : MODE_WRITE];

	mode->acquisitions += fmax(NumberOf(item, "acquisitions"), 0);
	mode->ms += entry->ms;
	mode->wait_max = fmax(mode->wait_max, NumberOf(item, "wait_max_ns"));
	mode->histograms = lappend(mode->histograms, unconstify(Json *, Member(item, "buckets")));
}

/*
 * Read an item of the record's "passes", which is about transactions.  NULL marks the figures as
 * unknown.
 */
static void
ReadTransactions(CaseResult *result, const Json *item)
{
	double failed = NumberOf(item, "failed");

	result->item = item;
	result->failed = failed / (failed + NumberOf(item, "passes"));
	result->latency = NumberOf(item, "latency_ns");
	result->latency_p99 = NumberOf(item, "latency_p99_ns");

	result->idle_clients = NumberOf(item, "idle_clients");
	result->pinned = NumberOf(item, "pinned");

	/* The trials' own figure comes first, since the costs are judged by that. */
	if (isnan(result->summary.cpu_per_op))
		result->summary.cpu_per_op = NumberOf(item, "cpu_ns");
}

/* Work out the rates of a result's readers and writers, after those of its baseline. */
static void
RateModes(CaseResult *result)
{
	bool both = result->modes[MODE_READ].ms > 0 && result->modes[MODE_WRITE].ms > 0;
	bool judged = result->base && result->test.verdict != VERDICT_NONE;

	for (int i = 0; i < ACCESS_MODES; i++)
	{
		ModeFigures *mode = &result->modes[i];

		mode->ops_per_s = both ? 1000 * mode->acquisitions / mode->ms : NAN;
		mode->wait_max = both ? mode->wait_max : NAN;
		mode->speedup = judged ? mode->ops_per_s / result->base->modes[i].ops_per_s : NAN;
	}
}

/*
 * Fill in the figures.  The record's are for all these trials, even if the last few make no
 * whole round and are not reported on.
 */
void
ReadFigures(Findings *findings, const List *trials)
{
	HASHCTL sizes = {
		.keysize = sizeof(Place), .entrysize = sizeof(PlaceEntry), .hcxt = CurrentMemoryContext};
	HTAB *places =
		hash_create("spinstress places", 64, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	foreach_ptr (Trial, trial, trials)
		EntryOfTrial(places, trial)->ms += trial->elapsed_ms;
	foreach_ptr (CaseResult, result, findings->results)
	{
		ReadTransactions(result, NULL);
		result->modes[MODE_READ].wait_max = result->modes[MODE_WRITE].wait_max = NAN;
		foreach_ptr (Trial, trial, result->summary.runs)
			EntryOfTrial(places, trial)->result = result;
	}

	foreach_ptr (Json, item, ItemsOf(findings->record, "waits"))
	{
		const PlaceEntry *entry = EntryOfItem(places, item);

		if (entry)
			ReadWaits(entry, item);
	}
	foreach_ptr (Json, item, ItemsOf(findings->record, "passes"))
	{
		const PlaceEntry *entry = EntryOfItem(places, item);

		if (entry)
			ReadTransactions(entry->result, item);
	}
	foreach_ptr (CaseResult, result, findings->results)
		RateModes(result);
}

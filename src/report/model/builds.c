/*-------------------------------------------------------------------------
 *
 * builds.c
 *	  The builds that a record compares.
 *
 * Each item of the record's "differences" compares one build with the first.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/builds.h"
#include "report/model/findings.h"
#include "report/model/record.h"

/* Are the candidates builds, and not strategies?  The trials tell even if there is no record. */
bool
ComparesBuilds(const Findings *findings)
{
	foreach_ptr (PooledBatch, batch, findings->batches)
		if (batch->lock || batch->run->kind == TRIAL_BUILD)
			return true;
	return false;
}

/* List the builds as items of the record, which calls them "sides". */
List *
ListBuilds(const Findings *findings)
{
	return ItemsOf(Member(findings->record, "comparison"), "sides");
}

/* List a BuildPair for each build after the first. */
List *
ListBuildPairs(const Findings *findings)
{
	List *items = list_truncate(ItemsOf(findings->record, "differences"), MAX_BUILDS);
	const Json *versions = Member(findings->record, "versions");
	List *pairs = NIL;

	foreach_ptr (Json, json, items)
	{
		BuildPair *pair = palloc(sizeof(BuildPair));

		*pair = (BuildPair){
			.json = json,
			.first = TextOf(json, "first"),
			.other = TextOf(json, "other"),
			.inspected = NumberOf(json, "inspected") > 0,
			.same_binary = NumberOf(json, "same_binary") > 0,
			.settings_differ = NumberOf(json, "settings_differ") > 0,
			.code_known = NumberOf(json, "code_known") > 0,
			.all_code = NumberOf(json, "all_code") > 0,
			.settings = TextsOf(json, "settings"),
			.headers = TextsOf(json, "headers"),
			.functions = TextsOf(json, "functions"),
		};
		if (pair->first == NULL || pair->other == NULL)
			continue;
		pair->first_version = TextOf(versions, pair->first);
		pair->other_version = TextOf(versions, pair->other);
		pairs = lappend(pairs, pair);
	}
	return pairs;
}

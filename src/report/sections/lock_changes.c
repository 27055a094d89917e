/*-------------------------------------------------------------------------
 *
 * lock_changes.c
 *	  What a comparison of builds says of the locks and the cache lines that each uses.
 *
 * Each build has a lock profile, as lock_table.c describes it.  If both builds of a pair were
 * counted, the pair has the "lock_changes" that Results/LockChanges.pm has found, and the
 * "line_changes" of Results/LineChanges.pm.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/builds.h"
#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/render/document.h"
#include "report/render/words.h"
#include "report/sections/cache_lines.h"
#include "report/sections/lock_changes.h"
#include "report/sections/lock_table.h"
#include "shared/texts.h"

#define CHANGES_IN_BRIEF 5
#define CHANGES_IN_REPORT 100

/* Put the change of a lock into words; NULL if the record lacks a part of it. */
static char *
LockChangeText(const Json *change)
{
	bool split = SameText(TextOf(change, "what"), "busiest_share");
	bool exclusive = SameText(TextOf(change, "what"), "exclusive");
	char *(*text)(double figure) = split ? ShareText : PerTransactionText;
	char *first = text(NumberOf(change, "first"));
	char *other = text(NumberOf(change, "other"));

	if (TextOf(change, "name") == NULL || first == NULL || other == NULL)
		return NULL;
	if (TextOf(change, "moved_to"))
		return psprintf("%s: %s per transaction, now in %s", LockName(change), first,
						TextOf(change, "moved_to"));
	if (TextOf(change, "line") && WritesText(NumberOf(change, "writes")))
		return psprintf("%s: %s per transaction, now no lock, but %s still has %s",
						LockName(change), first, TextOf(change, "line"),
						WritesText(NumberOf(change, "writes")));
	if (SameText(TextOf(change, "what"), "partitions"))
		return psprintf("%s: %s partitions, now %s", LockName(change), first, other);
	if (split)
		return psprintf("%s: %s on its busiest lock, now %s", LockName(change), first, other);
	return psprintf("%s: %s %sper transaction, now %s", LockName(change), first,
					exclusive ? "exclusive " : "", other);
}

/* The same for a cache line. */
static char *
LineChangeText(const Json *change)
{
	char *name = TextOf(change, "name");
	char *what = TextOf(change, "what");
	char *first = WritesText(NumberOf(change, "first"));
	char *other = WritesText(NumberOf(change, "other"));

	if (name == NULL || first == NULL || other == NULL)
		return NULL;
	if (SameText(what, "false_sharing") && NumberOf(change, "other") == 0)
		return psprintf("%s: %s per transaction to falsely shared lines, now none", name, first);
	if (SameText(what, "false_sharing"))
		return psprintf("%s: no false sharing, now %s per transaction to such lines", name, other);
	if (SameText(what, "gone"))
		return psprintf("%s: %s per transaction, now not a line that all clients write", name,
						first);
	if (SameText(what, "new"))
		return psprintf("%s: newly written by all clients, with %s per transaction", name, other);
	if (SameText(what, "shards") && NumberOf(change, "first") > NumberOf(change, "other"))
		return psprintf("%s: %s per transaction, now %s to the busiest of several shards", name,
						first, other);
	if (SameText(what, "shards"))
		return psprintf(
			"%s: %s per transaction to the busiest of several shards, now %s to one line", name,
			first, other);
	return psprintf("%s: %s per transaction, now %s", name, first,
					PerTransactionText(NumberOf(change, "other")));
}

/* One kind of thing whose changes are listed. */
typedef struct ChangeKind
{
	const char *key;
	char *(*text)(const Json *change);
	const char *noun;
	const char *opening;
} ChangeKind;

static const ChangeKind Kinds[] = {
	{"lock_changes", LockChangeText, "lock", "Locks whose use"},
	{"line_changes", LineChangeText, "cache line", "Cache lines whose writes"},
};

static void
AddChangesOfKind(Document *document, const BuildPair *pair, const ChangeKind *kind, int most)
{
	List *lines = NIL;
	char *opening;

	foreach_ptr (Json, change, ItemsOf(pair->json, kind->key))
	{
		char *line = kind->text(change);

		if (line)
			lines = lappend(lines, line);
	}

	if (lines)
		opening = psprintf("%s changed from %s to %s:", kind->opening, pair->first, pair->other);
	else
		opening = psprintf(
			"No %s that was counted shows a change from %s to %s beyond what may vary between runs.",
			kind->noun, pair->first, pair->other);
	AddLines(document, lcons(opening, lines), 1 + most);
}

/* Add paragraphs for each build after the first, with at most so many changes in each. */
static void
AddChanges(Document *document, const Findings *findings, int most)
{
	foreach_ptr (BuildPair, pair, ListBuildPairs(findings))
		for (const ChangeKind *kind = Kinds; kind < Kinds + lengthof(Kinds); kind++)
			if (Member(pair->json, kind->key))
				AddChangesOfKind(document, pair, kind, most);
}

/* Add the greatest changes, and what could not be counted, for a brief. */
void
AddLockChanges(Document *document, const Findings *findings)
{
	List *builds = list_truncate(ListBuilds(findings), MAX_BUILDS);
	List *uncounted = NIL;

	AddChanges(document, findings, CHANGES_IN_BRIEF);
	foreach_ptr (Json, build, builds)
		foreach_ptr (Json, item, ItemsOf(build, "uncounted"))
			if (list_length(uncounted) < CHANGES_IN_REPORT)
				uncounted = AppendNewText(uncounted, TextOf(item, "name"));
	if (uncounted)
		AddLine(document, psprintf("Not compared, because they were not counted: %s.",
								   Enumerated(uncounted, CHANGES_IN_BRIEF)));
}

/* Add all the changes, and each build's table. */
void
AddLocksOfBuilds(Document *document, const Findings *findings)
{
	List *builds = list_truncate(ListBuilds(findings), MAX_BUILDS);

	BeginSection(document, "Locks and cache lines");
	AddChanges(document, findings, CHANGES_IN_REPORT);
	foreach_ptr (Json, build, builds)
	{
		char *label = TextOf(build, "label");
		char *uncounted = UncountedText(build);

		if (label && Member(build, "locks"))
		{
			AddHeading(document, psprintf("The busiest locks and cache lines of %s", label));
			AddLockTable(document, build);
			AddCacheLines(document, build);
		}
		else if (label && uncounted)
			AddParagraph(document, psprintf("Not counted in %s: %s.", label, uncounted));
	}
}

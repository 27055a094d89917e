/*-------------------------------------------------------------------------
 *
 * lock_changes.c
 *	  What a comparison of builds says of the locks that each build takes.
 *
 * Each build has a lock profile, as lock_table.c describes it.  If both builds of a pair were
 * counted, the pair has the "lock_changes" that Results/LockChanges.pm has found.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/builds.h"
#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/render/document.h"
#include "report/render/words.h"
#include "report/sections/lock_changes.h"
#include "report/sections/lock_table.h"
#include "shared/texts.h"

#define CHANGES_IN_BRIEF 5
#define CHANGES_IN_REPORT 100

/* Put a change into words; NULL if the record lacks a part of it. */
static char *
ChangeText(const Json *change)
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
	if (SameText(TextOf(change, "what"), "partitions"))
		return psprintf("%s: %s partitions, now %s", LockName(change), first, other);
	if (split)
		return psprintf("%s: %s on its busiest lock, now %s", LockName(change), first, other);
	return psprintf("%s: %s %sper transaction, now %s", LockName(change), first,
					exclusive ? "exclusive " : "", other);
}

/* Add a paragraph for each build after the first, with at most so many of its changes. */
static void
AddChanges(Document *document, const Findings *findings, int most)
{
	foreach_ptr (BuildPair, pair, ListBuildPairs(findings))
	{
		List *lines = NIL;
		char *opening;

		if (!Member(pair->json, "lock_changes"))
			continue;
		foreach_ptr (Json, change, ItemsOf(pair->json, "lock_changes"))
		{
			char *line = ChangeText(change);

			if (line)
				lines = lappend(lines, line);
		}

		if (lines)
			opening = psprintf("Locks whose use changed from %s to %s:", pair->first, pair->other);
		else
			opening = psprintf(
				"No lock that was counted shows a change from %s to %s beyond what may vary between runs.",
				pair->first, pair->other);
		AddLines(document, lcons(opening, lines), 1 + most);
	}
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

	BeginSection(document, "Locks");
	AddChanges(document, findings, CHANGES_IN_REPORT);
	foreach_ptr (Json, build, builds)
	{
		char *label = TextOf(build, "label");
		char *uncounted = UncountedText(build);

		if (label && Member(build, "locks"))
		{
			AddHeading(document, psprintf("The busiest locks of %s", label));
			AddLockTable(document, build);
		}
		else if (label && uncounted)
			AddParagraph(document, psprintf("Not counted in %s: %s.", label, uncounted));
	}
}

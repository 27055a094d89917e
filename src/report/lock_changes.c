/*-------------------------------------------------------------------------
 *
 * lock_changes.c
 *	  What a comparison of builds says of the locks that each side takes.
 *
 * Each side has a lock profile, as lockstat.c describes it.  Each of the record's "differences"
 * has the "lock_changes" that Results/LockChanges.pm has found, if both sides were counted.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/report.h"
#include "shared/texts.h"

#define CHANGES_IN_BRIEF 5
#define CHANGES_IN_REPORT 100

/* Word a change, or return NULL if the record's is not whole. */
static char *
ChangeText(const Json *change)
{
	bool split = SameText(TextOf(change, "what"), "busiest_share");
	bool exclusive = SameText(TextOf(change, "what"), "exclusive");
	char *first = (split ? ShareText : PerTransactionText)(NumberOf(change, "first"));
	char *other = (split ? ShareText : PerTransactionText)(NumberOf(change, "other"));

	if (TextOf(change, "name") == NULL || first == NULL || other == NULL)
		return NULL;
	if (TextOf(change, "moved_to"))
		return psprintf("%s: %s per transaction, now in %s", LockName(change), first,
						TextOf(change, "moved_to"));
	if (split)
		return psprintf("%s: %s on its busiest lock, now %s", LockName(change), first, other);
	return psprintf("%s: %s %sper transaction, now %s", LockName(change), first,
					exclusive ? "exclusive " : "", other);
}

/* Add a paragraph for each build after the first, with at most so many of its changes. */
static void
AddChanges(Document *document, const Findings *findings, int most)
{
	foreach_ptr (Json, pair, list_truncate(ItemsOf(findings->record, "differences"), MAX_BUILDS))
	{
		List *lines = NIL;

		if (!Member(pair, "lock_changes") || !TextOf(pair, "first") || !TextOf(pair, "other"))
			continue;
		foreach_ptr (Json, change, ItemsOf(pair, "lock_changes"))
			lines = ChangeText(change) ? lappend(lines, ChangeText(change)) : lines;
		lines =
			lcons(psprintf(lines ? "Locks whose use changed from %s to %s:" :
								   "No lock that was counted shows a change of 10%% from %s to %s.",
						   TextOf(pair, "first"), TextOf(pair, "other")),
				  lines);
		AddLines(document, lines, 1 + most);
	}
}

/* Add the greatest changes, and what could not be counted, for a brief. */
void
AddLockChanges(Document *document, const Findings *findings)
{
	List *gaps = NIL;

	AddChanges(document, findings, CHANGES_IN_BRIEF);
	foreach_ptr (Json, build, list_truncate(ListBuilds(findings), MAX_BUILDS))
		foreach_ptr (Json, item, ItemsOf(build, "uncounted"))
			gaps = list_length(gaps) < CHANGES_IN_REPORT ?
					   AppendNewText(gaps, TextOf(item, "name")) :
					   gaps;
	if (gaps)
		AddLine(document, psprintf("Not compared, because they were not counted: %s.",
								   Enumerated(gaps, CHANGES_IN_BRIEF)));
}

/* Add all the changes, and each side's table. */
void
AddLocksOfBuilds(Document *document, const Findings *findings)
{
	BeginSection(document, "Locks");
	AddChanges(document, findings, CHANGES_IN_REPORT);
	foreach_ptr (Json, build, list_truncate(ListBuilds(findings), MAX_BUILDS))
		if (TextOf(build, "label") && !Member(build, "locks") && UncountedText(build))
			AddParagraph(document, psprintf("Not counted in %s: %s.", TextOf(build, "label"),
											UncountedText(build)));
		else if (TextOf(build, "label") && Member(build, "locks"))
		{
			AddHeading(document, psprintf("The busiest locks of %s", TextOf(build, "label")));
			AddLockTable(document, build);
		}
}

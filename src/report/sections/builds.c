/*-------------------------------------------------------------------------
 *
 * builds.c
 *	  What a report says of how builds differ.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/model/builds.h"
#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/layout.h"
#include "report/render/words.h"
#include "report/sections/builds.h"
#include "shared/texts.h"

#define MAX_DIFF_LINES 120
#define NAMES_IN_BRIEF 3
#define NAMES_IN_REPORT 200

/* Say which code of two builds was compared. */
static const char *
ComparedCode(const BuildPair *pair)
{
	return pair->all_code ? "the machine code" : "the lock functions' machine code";
}

/* List the reasons why a comparison of builds may not be measuring the patch. */
List *
ListBuildCautions(const Findings *findings)
{
	List *cautions = NIL;

	foreach_ptr (BuildPair, pair, ListBuildPairs(findings))
	{
		char *headers = pair->headers ? Enumerated(pair->headers, NAMES_IN_BRIEF) : NULL;

		if (pair->same_binary && headers)
			AddText(
				cautions,
				"The server binaries of %s and %s are identical, although %s is not: %s was not rebuilt, and only the microbenchmark has its header.",
				pair->first, pair->other, headers, pair->other);
		else if (pair->same_binary && !pair->settings_differ)
			AddText(
				cautions,
				"The server binaries of %s and %s are identical, so this compares a build with itself.",
				pair->first, pair->other);
		else if (headers && pair->code_known && pair->functions == NIL)
			AddText(cautions, "%s differs, but %s does not: the binary of %s may be stale.",
					headers, ComparedCode(pair), pair->other);
		foreach_ptr (char, fact, TextsOf(pair->json, "outweighing"))
			AddText(cautions, "%s and %s differ in %s, which has more effect than most patches.",
					pair->first, pair->other, fact);
	}
	return cautions;
}

static char *
VersionText(const char *version)
{
	return version ? psprintf("PostgreSQL %s", version) : "a build of unknown version";
}

/* Say what a build after the first is, and how it differs from that. */
static char *
OtherBuildText(const BuildPair *pair)
{
	char *opening = psprintf("%s is %s", pair->other, VersionText(pair->other_version));
	List *parts = list_concat_copy(pair->headers, TextsOf(pair->json, "telling"));

	if (pair->same_binary)
		return psprintf("%s is the same build as %s%s.", pair->other, pair->first,
						TextIf(pair->settings_differ, ", with different settings"));
	if (!pair->inspected)
		return psprintf("%s.", opening);

	if (pair->functions)
		AddText(parts, "the machine code of %s", Enumerated(pair->functions, NAMES_IN_BRIEF));
	if (parts)
		return psprintf("%s, and differs from %s in %s.", opening, pair->first,
						Enumerated(parts, 10));
	return psprintf("%s. Its binary differs from that of %s, but not its lock headers%s.", opening,
					pair->first, TextIf(pair->code_known, " or %s", ComparedCode(pair)));
}

/* Say what each build is, in a line for each. */
List *
ListBuildRemarks(const Findings *findings)
{
	List *remarks = NIL;

	foreach_ptr (BuildPair, pair, ListBuildPairs(findings))
	{
		if (remarks == NIL)
			AddText(remarks, "%s is %s.", pair->first, VersionText(pair->first_version));
		remarks = lappend(remarks, OtherBuildText(pair));
	}
	return remarks;
}

/* Say in a few words what sets a build apart from the first. */
static char *
DistinctionText(const BuildPair *pair)
{
	char *version = VersionText(pair->other_version);

	if (pair->same_binary && pair->settings)
		return psprintf("%s with %s", version, Enumerated(pair->settings, 1));
	if (pair->same_binary)
		return psprintf("the same build as %s", pair->first);
	if (!pair->inspected || !SameText(pair->first_version, pair->other_version))
		return version;
	if (pair->functions)
		return psprintf("%s with changes to %s", version, Enumerated(pair->functions, 1));
	return psprintf("another build of %s", version);
}

/* Name a candidate for a headline.  A build that is called by a mere letter is also described. */
char *
DescribedName(const Findings *findings, const Candidate *candidate)
{
	if (strlen(candidate->name) > 1)
		return candidate->name;
	foreach_ptr (BuildPair, pair, ListBuildPairs(findings))
		if (strcmp(pair->other, candidate->name) == 0 && pair->other_version)
			return psprintf("%s (%s)", candidate->name, DistinctionText(pair));
	return candidate->name;
}

static void
AddHeaderDiff(Document *document, const char *header, const char *diff)
{
	List *lines = SplitText(diff, '\n');
	int left_out = list_length(lines) - MAX_DIFF_LINES;

	AddParagraph(document,
				 psprintf("%s differs%s", header, lines ? ":" : ". Install diff to see how."));
	if (lines)
		AddVerbatim(document, Joined(list_truncate(lines, MAX_DIFF_LINES), "\n"), true);
	if (left_out <= 0)
		return;
	AddParagraph(document, psprintf("report.html has the other %d lines.", left_out));
	AddListing(document, "All of that diff", diff);
}

static char *
CodeDifferenceText(const BuildPair *pair)
{
	const char *outcome = "is the same";

	if (pair->same_binary)
		return "The binaries are identical.";
	if (!pair->code_known)
		return "The machine code was not compared. That needs objdump (on Debian, binutils).";
	if (pair->functions)
		outcome = psprintf("differs in %s", Enumerated(pair->functions, NAMES_IN_REPORT));
	return psprintf("Apart from addresses and line numbers, %s %s. report.html has the listings.",
					ComparedCode(pair), outcome);
}

static void
AddCode(Document *document, const BuildPair *pair)
{
	List *headers = list_truncate(list_copy(pair->headers), NAMES_IN_BRIEF);

	if (headers == NIL)
		AddParagraph(document, "The lock headers, s_lock.h and spin.h, are the same.");
	foreach_ptr (char, header, headers)
	{
		char *diff = LinesOf(Member(pair->json, "diffs"), header);

		AddHeaderDiff(document, header, diff ? diff : "");
	}

	AddParagraph(document, CodeDifferenceText(pair));
	foreach_ptr (Json, listing, ItemsOf(pair->json, "listings"))
	{
		char *name = TextOf(listing, "name");
		char *text = LinesOf(listing, "text");
		const char *form;

		if (name == NULL || text == NULL)
			continue;
		form = HasText(pair->functions, name) ? "as a diff" : "the same in both";
		AddListing(document, psprintf("%s, %s", name, form), text);
	}
}

void
AddBuilds(Document *document, const Findings *findings)
{
	BeginSection(document, "Builds");
	foreach_ptr (BuildPair, pair, ListBuildPairs(findings))
	{
		List *table = list_make1(NewRow(list_make3("", pair->first, pair->other)));

		AddHeading(document, psprintf("From %s to %s", pair->first, pair->other));
		foreach_ptr (Json, fact, ItemsOf(pair->json, "facts"))
			AddRow(table,
				   list_make3(TextOf(fact, "name"), TextOf(fact, "first"), TextOf(fact, "other")));
		if (list_length(table) > 1)
			AddTable(document, table);
		if (pair->inspected)
			AddCode(document, pair);
	}
}

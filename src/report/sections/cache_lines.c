/*-------------------------------------------------------------------------
 *
 * cache_lines.c
 *	  The cache lines in a lock profile, and the functions that write them.
 *
 * The lines that could limit the load come first, each by itself.  Of the others, a structure often
 * has one for each pair of neighbours, so those of one structure are described together.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "port/compat.h"
#include "report/model/strings.h"
#include "report/render/words.h"
#include "report/sections/cache_lines.h"
#include "report/sections/lock_table.h"
#include "shared/texts.h"

#define LIMITING_LINES 6
#define OTHER_GROUPS 5
#define WRITERS_NAMED 4

/* Of the lines that could set a limit, no more than this are shown for one structure. */
#define LINES_OF_STRUCTURE 2

/* A longer list is not read to its end. */
#define MAX_LINES 1000

/* Lines of one structure that are shared in the same way.  The first is the busiest. */
typedef struct LineGroup
{
	const Json *first;
	int lines;
	double writes;
} LineGroup;

char *
WritesText(double writes)
{
	const char *count = PerTransactionText(writes);

	return count ? psprintf("%s write%s", count, SameText(count, "1") ? "" : "s") : NULL;
}

static bool
IsFalselyShared(const Json *line)
{
	return NumberOf(line, "false_sharing") > 0;
}

/* Say which clients use a line, given how many took part. */
static char *
ClientsText(const Json *line, double all)
{
	double writers = NumberOf(line, "writing_clients");
	double readers = NumberOf(line, "clients") - writers;
	char *reading;

	if (!(writers > 0 && readers >= 0))
		return "several clients";
	if (writers == all)
		return psprintf("all %s", Counted(all, "client"));

	/* Where several write a line, the others may be clients that write it only now and then. */
	reading = writers + readers == all ? "all others" : Counted(readers, "other");
	return psprintf("%s of %s%s", CountText(writers), Counted(all, "client"),
					TextIf(readers > 0, " and %s by %s", writers == 1 ? "read" : "used", reading));
}

/* Give the limit of a line, in a sentence that follows another. */
static const char *
LimitText(const Json *line)
{
	char *expected = RoughText(NumberOf(line, "tps"));
	char *moves = PerTransactionText(NumberOf(line, "moves"));
	bool all_move = moves == NULL || SameText(moves, PerTransactionText(NumberOf(line, "writes")));

	return TextIf(expected, " Expected limit: %s tps%s.", expected,
				  TextIf(!all_move, ", since %s of the writes would move it between CPUs", moves));
}

static char *
GroupText(const LineGroup *group, double clients)
{
	const Json *line = group->first;
	bool is_one = group->lines == 1;
	char *lock = TextOf(line, "object") ? NULL : TextOf(line, "lwlock");
	char *name = is_one ? TextOf(line, "name") :
						  psprintf("%s, %d lines%s", TextOf(line, "structure"), group->lines,
								   TextIf(lock, " with %s", lock));
	List *functions = NIL;

	foreach_ptr (Json, writer, list_truncate(ItemsOf(line, "writers"), MAX_LINES))
		functions = AppendNewText(functions, TextOf(writer, "function"));

	return psprintf(
		"%s: %s%s%s. %s is written by %s%s.%s", name, WritesText(group->writes),
		is_one ? "" : " in all", TextIf(functions, ", by %s", Enumerated(functions, WRITERS_NAMED)),
		is_one ? "It" : "The busiest", ClientsText(line, clients),
		IsFalselyShared(line) ? ", in different bytes (false sharing)" : "", LimitText(line));
}

/* List the lines that are expected to set the lowest limits. */
static List *
ListLimitingLines(const Json *profile)
{
	List *candidates = ListByEstimate(profile, "cache_lines", MAX_LINES);
	List *lines = NIL;

	foreach_ptr (Json, line, candidates)
	{
		int alike = 0;

		foreach_ptr (Json, earlier, lines)
			alike += SameText(TextOf(earlier, "structure"), TextOf(line, "structure"));
		if (alike < LINES_OF_STRUCTURE && !isnan(NumberOf(line, "tps")) &&
			NumberOf(line, "writes") > 0)
			lines = lappend(lines, line);
	}
	return list_truncate(lines, LIMITING_LINES);
}

static List *
AddToGroups(List *groups, const Json *line)
{
	LineGroup *added;

	foreach_ptr (LineGroup, group, groups)
		if (SameText(TextOf(group->first, "structure"), TextOf(line, "structure")) &&
			IsFalselyShared(group->first) == IsFalselyShared(line))
		{
			group->lines++;
			group->writes += NumberOf(line, "writes");
			return groups;
		}

	added = palloc(sizeof(LineGroup));
	*added = (LineGroup){line, 1, NumberOf(line, "writes")};
	return lappend(groups, added);
}

static int
CompareGroups(const ListCell *a, const ListCell *b)
{
	const LineGroup *first = lfirst(a);
	const LineGroup *second = lfirst(b);

	return (first->writes < second->writes) - (first->writes > second->writes);
}

/* List the groups of the lines that have no estimate, with the most writes first. */
static List *
ListOtherGroups(const Json *profile)
{
	List *groups = NIL;

	foreach_ptr (Json, line, list_truncate(ItemsOf(profile, "cache_lines"), MAX_LINES))
		if (isnan(NumberOf(line, "tps")) && NumberOf(line, "writes") > 0 && TextOf(line, "name") &&
			TextOf(line, "structure"))
			groups = AddToGroups(groups, line);
	list_sort(groups, CompareGroups);
	return list_truncate(groups, OTHER_GROUPS);
}

/* Add the two lists, and say what they rest on.  Adds nothing if the writes were not counted. */
void
AddCacheLines(Document *document, const Json *profile)
{
	const Json *counting = Member(profile, "counting");
	double clients = NumberOf(counting, "line_clients");
	double transactions = NumberOf(counting, "line_passes");
	List *lines = ListLimitingLines(profile);
	List *groups = ListOtherGroups(profile);
	List *limiting = NIL;
	List *others = NIL;

	if (!(clients > 0 && transactions > 0))
		return;

	foreach_ptr (Json, line, lines)
		limiting =
			lappend(limiting, GroupText(&(LineGroup){line, 1, NumberOf(line, "writes")}, clients));
	foreach_ptr (LineGroup, group, groups)
		others = lappend(others, GroupText(group, clients));

	if (limiting)
		AddLines(document, lcons("Cache lines that more clients would make busier:", limiting),
				 PG_INT32_MAX);
	if (others)
		AddLines(
			document,
			lcons("Other shared lines, which cost time but were not seen to set a limit:", others),
			PG_INT32_MAX);
	AddParagraph(
		document,
		psprintf("%sWrites are per transaction, from %s transactions by %s that took turns.",
				 limiting || others ? "" : "No cache line was seen to be shared. ",
				 CountText(transactions), Counted(clients, "client")));
}

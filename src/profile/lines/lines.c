/*-------------------------------------------------------------------------
 *
 * lines.c
 *	  Adds up the log by cache line, and returns the results as rows.
 *
 * The command's Lockstat/Writes.pm reads those.  A buffer's lines count as other lines once it has
 * another page.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>
#include <unistd.h>

#include "port/pg_bitutils.h"
#include "utils/hsearch.h"

#include "profile/lines/line_names.h"
#include "shared/rows.h"

/* A line is left out if its writers write it less often than this in each of their transactions. */
#define LEAST_WRITES 0.1

/* Two clients may meet on a line by chance, so it has to pass to another writer this many times. */
#define LEAST_HANDOVERS 3

/* The writes to all lines of a structure, whether those are shared or not. */
typedef struct Structure
{
	char key[2 * NAMEDATALEN];
	int writes_of[MAX_CLIENTS];
} Structure;

/* What the log has on one line.  A mask has a bit for each client. */
typedef struct Line
{
	const int *positions; /* of its accesses in the log, in order, and so with the writes first */
	int accesses;
	int writes;
	int moves;
	uint64 bytes_since_move; /* a bit for each byte that has been written */
	int handovers;			 /* the writes that follow one of another client */
	uint32 writers;			 /* a mask */
	uint32 users;			 /* a mask, which includes the writers */
	Location location;
	const Structure *structure;
} Line;

static const MemoryAccess *
AccessOf(const Line *line, int number)
{
	return &Log->accesses[line->positions[number]];
}

static uint64
ByteOf(const MemoryAccess *access)
{
	return UINT64CONST(1) << (access->place.offset % LINE_BYTES);
}

static int
CompareLines(const MemoryAccess *a, const MemoryAccess *b)
{
	uint64 first = a->place.offset / LINE_BYTES;
	uint64 second = b->place.offset / LINE_BYTES;

	if (first != second)
		return first < second ? -1 : 1;
	if (a->place.file != b->place.file)
		return a->place.file < b->place.file ? -1 : 1;
	return memcmp(&a->page, &b->page, sizeof(BufferTag));
}

static int
ComparePositions(const void *a, const void *b)
{
	int first = *(const int *) a;
	int second = *(const int *) b;
	int order = CompareLines(&Log->accesses[first], &Log->accesses[second]);

	return order != 0 ? order : first - second;
}

/*
 * Would a write have to fetch its line from another CPU, if that line were busy?  An atomic
 * operation would.  A plain store would not within the same exclusive hold as the one before it.
 * Nor would it in a row of stores to different bytes, as when a structure is filled in.  A second
 * store to a byte is another update, and any amount of work may have come in between.
 */
static bool
MovesLine(const Line *line, const MemoryAccess *write, const MemoryAccess *previous)
{
	if (write->atomic || previous == NULL || previous->atomic ||
		previous->process != write->process)
		return true;
	if (write->hold != NO_HOLD && write->hold == previous->hold)
		return false;
	return write != previous + 1 || (line->bytes_since_move & ByteOf(write)) != 0;
}

static void
AddAccess(Line *line)
{
	int position = line->positions[line->accesses++];
	const MemoryAccess *access = &Log->accesses[position];
	const MemoryAccess *previous = line->writes > 0 ? AccessOf(line, line->writes - 1) : NULL;

	line->users |= 1U << access->client;
	if (position >= Log->writes_end)
		return;

	line->writers |= 1U << access->client;
	line->writes++;
	line->handovers += previous && previous->client != access->client;
	if (MovesLine(line, access, previous))
	{
		line->moves++;
		line->bytes_since_move = 0;
	}
	line->bytes_since_move |= ByteOf(access);
}

/* List the lines that the log has. */
static List *
ListLines(void)
{
	int count = Max(Log->writes_end, Log->reads_end);
	int *positions = palloc(count * sizeof(int));
	List *lines = NIL;
	Line *line = NULL;

	for (int i = 0; i < count; i++)
		positions[i] = i;
	qsort(positions, count, sizeof(int), ComparePositions);

	for (int i = 0; i < count; i++)
	{
		if (line == NULL || CompareLines(AccessOf(line, 0), &Log->accesses[positions[i]]) != 0)
		{
			line = palloc(sizeof(Line));
			*line = (Line){.positions = &positions[i]};
			lines = lappend(lines, line);
		}
		AddAccess(line);
	}
	return lines;
}

static bool
IsWrittenOften(const Line *line)
{
	return line->writes > 0 &&
		   line->writes >= LEAST_WRITES * Log->rounds * pg_popcount32(line->writers);
}

/* Do several clients write a line, or do others read what one of them keeps writing? */
static bool
IsShared(const Line *line)
{
	if (pg_popcount32(line->writers) > 1 && line->handovers >= LEAST_HANDOVERS)
		return true;
	return line->users != line->writers && line->writes >= LEAST_HANDOVERS;
}

static int
CompareByWrites(const ListCell *a, const ListCell *b)
{
	return ((const Line *) lfirst(b))->writes - ((const Line *) lfirst(a))->writes;
}

static void
WatchPageOf(Place place)
{
	Place page = {place.file, TYPEALIGN_DOWN(getpagesize(), place.offset)};

	for (int i = 0; i < Log->watched_count; i++)
		if (Log->watched[i].file == page.file && Log->watched[i].offset == page.offset)
			return;
	if (Log->watched_count < MAX_WATCHED_PAGES)
		Log->watched[Log->watched_count++] = page;
}

/*
 * Choose the pages for the second phase: those with the busiest lines that not all clients write.
 * Whoever reads a buffer writes its descriptor, so buffers are left out.
 */
void
ChooseWatchedPages(void)
{
	List *lines = ListLines();

	list_sort(lines, CompareByWrites);
	Log->watched_count = 0;
	foreach_ptr (const Line, line, lines)
		if (IsWrittenOften(line) && line->writes >= LEAST_HANDOVERS &&
			pg_popcount32(line->writers) < Log->client_count && !IsInBuffer(AccessOf(line, 0)))
			WatchPageOf(AccessOf(line, 0)->place);
}

/*
 * Return the number of clients that use a typical one of a line's written bytes.  If several write
 * the line, that is the median over its writes, and readers do not count.  If just one does, it is
 * the byte that most clients read.  An access is known by its first byte.
 */
static int
ClientsOfByte(const Line *line)
{
	bool has_one_writer = pg_popcount32(line->writers) == 1;
	uint32 users[LINE_BYTES] = {0};
	int writes_by_users[MAX_CLIENTS + 1] = {0};
	int passed_over = has_one_writer ? line->writes - 1 : line->writes / 2;
	int clients = 0;

	for (int i = 0; i < (has_one_writer ? line->accesses : line->writes); i++)
		users[AccessOf(line, i)->place.offset % LINE_BYTES] |= 1U << AccessOf(line, i)->client;
	for (int i = 0; i < line->writes; i++)
		writes_by_users[pg_popcount32(users[AccessOf(line, i)->place.offset % LINE_BYTES])]++;

	for (int seen = 0; seen <= passed_over;)
		seen += writes_by_users[++clients];
	return clients;
}

static void
AddWrites(int writes_of[MAX_CLIENTS], const Line *line)
{
	for (int i = 0; i < line->writes; i++)
		writes_of[AccessOf(line, i)->client]++;
}

/* Give each line that was written its location and its structure. */
static void
AddStructures(const List *lines)
{
	List *allocations = ListAllocations();
	HASHCTL sizes = {
		.keysize = 2 * NAMEDATALEN, .entrysize = sizeof(Structure), .hcxt = CurrentMemoryContext};
	HTAB *structures =
		hash_create("structures", 64, &sizes, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);

	foreach_ptr (Line, line, lines)
	{
		Structure *structure;
		bool found;

		if (line->writes == 0)
			continue;
		line->location = LocateLine(AccessOf(line, 0), allocations);
		structure =
			hash_search(structures, psprintf("%s %s", line->location.kind, line->location.name),
						HASH_ENTER, &found);
		if (!found)
			memset(structure->writes_of, 0, sizeof(structure->writes_of));
		AddWrites(structure->writes_of, line);
		line->structure = structure;
	}
}

/*
 * Add two columns: the writes per transaction, and their standard error.  That comes from the
 * differences between the clients that have written anything.
 */
static void
PutWrites(StressRow *row, const int writes_of[MAX_CLIENTS])
{
	double transactions = Log->rounds * Log->client_count;
	double clients = 0;
	double sum = 0;
	double squares = 0;

	for (int client = 0; client < Log->client_count; client++)
	{
		clients += writes_of[client] > 0;
		sum += writes_of[client];
		squares += pow(writes_of[client], 2);
	}
	PutFloat(row, sum / transactions);
	PutFloat(row, sqrt((clients * squares - sum * sum) / Max(clients - 1, 1)) / transactions);
}

/* Add a column with the call site of some lock in a line. */
static void
PutLockSite(StressRow *row, const Line *line)
{
	int site = NO_SITE;

	for (int i = 0; i < line->writes && site == NO_SITE; i++)
		site = AccessOf(line, i)->site;
	PutDatum(row, Int32GetDatum(site), site != NO_SITE);
}

/* Add a column with a text for each instruction that writes a line, such as "12 PinBuffer". */
static void
PutWriters(StressRow *row, const Line *line)
{
	static int writes[MAX_WRITERS];
	List *texts = NIL;

	for (int i = 0; i < line->writes; i++)
		writes[AccessOf(line, i)->writer]++;
	for (int i = 0; i < line->writes; i++)
	{
		int writer = AccessOf(line, i)->writer;

		if (writes[writer] > 0)
			texts =
				lappend(texts, psprintf("%d %s", writes[writer], Log->writers[writer].function));
		writes[writer] = 0;
	}
	PutTexts(row, texts);
}

/* Return a row for each line that the clients share. */
void
EmitLines(FunctionCallInfo fcinfo)
{
	List *lines = ListLines();
	StressRow row = {0};

	AddStructures(lines);
	foreach_ptr (const Line, line, lines)
	{
		int writes_of[MAX_CLIENTS] = {0};

		if (!IsWrittenOften(line) || !IsShared(line))
			continue;
		AddWrites(writes_of, line);
		PutText(&row, line->location.kind);
		PutText(&row, line->location.name);
		PutCount(&row, line->location.number, line->location.number != NO_NUMBER);
		PutCount(&row, line->location.offset, true);
		PutLockSite(&row, line);
		PutWrites(&row, writes_of);
		PutWrites(&row, line->structure->writes_of);
		PutInt(&row, line->moves);
		PutInt(&row, line->handovers);
		PutInt(&row, pg_popcount32(line->users));
		PutInt(&row, pg_popcount32(line->writers));
		PutInt(&row, ClientsOfByte(line));
		PutWriters(&row, line);
		EmitRow(fcinfo, &row);
	}
}

/*
 * Return a row for each exclusive hold, with its call site and the number of lines that it would
 * have to fetch from other CPUs.  Those are the lines that it writes, and another client too.
 */
void
EmitHoldLines(FunctionCallInfo fcinfo)
{
	List *lines = ListLines();
	StressRow row = {0};

	/* For each write, the position of the previous one to its line; INT_MAX if not shared. */
	int *follows = palloc(Log->writes_end * sizeof(int));

	foreach_ptr (const Line, line, lines)
		for (int i = 0; i < line->writes; i++)
		{
			int previous = i > 0 ? line->positions[i - 1] : -1;

			follows[line->positions[i]] = pg_popcount32(line->writers) > 1 ? previous : INT_MAX;
		}

	for (int start = 0; start < Log->writes_end; start++)
	{
		const MemoryAccess *acquisition = &Log->accesses[start];
		int end = Min(acquisition->hold_end, Log->writes_end);
		int fetched = 0;

		if (end <= start)
			continue;
		for (int i = start; i < end; i++)
			fetched += Log->accesses[i].process == acquisition->process && follows[i] < start;
		PutInt(&row, acquisition->site);
		PutInt(&row, fetched);
		EmitRow(fcinfo, &row);
	}
}

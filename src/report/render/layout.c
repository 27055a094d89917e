/*-------------------------------------------------------------------------
 *
 * layout.c
 *	  Fits paragraphs and tables into the width of a mail.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/compat.h"
#include "report/model/strings.h"
#include "report/render/layout.h"
#include "report/render/words.h"

#define INDENT 2

/* A table's first column keeps this much, and the others have to share the rest. */
#define MIN_FIRST_WIDTH 10
#define MAX_COLUMN_WIDTH (REPORT_WIDTH - INDENT - MIN_FIRST_WIDTH - 1)

void
EndLine(StringInfo buf)
{
	while (buf->len > 0 && buf->data[buf->len - 1] == ' ')
		buf->len--;
	appendStringInfoChar(buf, '\n');
}

/* Append a text.  Its first line starts with the prefix, and the others with so many spaces. */
void
AppendWrapped(StringInfo buf, const char *prefix, int indent, const char *text)
{
	char *first = linitial(WrappedLines(text, REPORT_WIDTH - TextWidth(prefix)));

	appendStringInfo(buf, "%s%s", prefix, first);
	EndLine(buf);
	text += strlen(first) + strspn(text + strlen(first), " ");
	if (*text == '\0')
		return;
	foreach_ptr (char, line, WrappedLines(text, REPORT_WIDTH - indent))
	{
		appendStringInfo(buf, "%*s%s", indent, "", line);
		EndLine(buf);
	}
}

TableRow *
NewRow(List *entries)
{
	TableRow *row = palloc0(sizeof(TableRow));

	CHECK_FOR_INTERRUPTS();
	row->entries = entries;
	return row;
}

const char *
EntryOf(const TableRow *row, int column)
{
	return list_nth(row->entries, column) ? list_nth(row->entries, column) : "-";
}

/* Does the row have just one entry, which spans all columns? */
bool
IsHeading(const TableRow *row)
{
	return list_length(row->entries) == 1;
}

int
CountColumns(const List *table)
{
	return list_length(((TableRow *) linitial(table))->entries);
}

static int
ColumnWidth(const List *table, int column)
{
	int width = 0;

	foreach_ptr (TableRow, row, table)
		if (!IsHeading(row))
			width = Max(width, TextWidth(EntryOf(row, column)));
	return Min(width, MAX_COLUMN_WIDTH);
}

/* Can each row of the table be printed as one line? */
bool
FitsThePage(const List *table)
{
	int width = INDENT - 1;

	for (int column = 0; column < CountColumns(table); column++)
		width += 1 + ColumnWidth(table, column);
	return width <= REPORT_WIDTH;
}

/* The columns that are printed side by side: the first, and those from "from" to before "to". */
typedef struct TablePart
{
	const int *widths; /* of all the table's columns */
	int from, to;
	int first_width;
	int gap; /* between two columns */
} TablePart;

/* Append a row.  A first entry that is too long gets its own line, and the others are wrapped. */
static void
AppendRow(StringInfo buf, const TableRow *row, const TablePart *part)
{
	List **pieces = palloc0(part->to * sizeof(List *));
	const char *first = EntryOf(row, 0);
	int height = 0;

	if (TextWidth(first) > part->first_width)
	{
		AppendWrapped(buf, "  ", INDENT, first);
		first = "";
	}
	for (int column = part->from; column < part->to; column++)
	{
		pieces[column] = WrappedLines(EntryOf(row, column), part->widths[column]);
		height = Max(height, list_length(pieces[column]));
	}

	for (int line = 0; line < height; line++)
	{
		appendStringInfo(buf, "%*s%s%*s", INDENT, "", first, part->first_width - TextWidth(first),
						 "");
		for (int column = part->from; column < part->to; column++)
		{
			const char *text =
				line < list_length(pieces[column]) ? list_nth(pieces[column], line) : "";
			int padding = part->gap + part->widths[column] - TextWidth(text);

			appendStringInfo(buf, "%*s%s", padding, "", text);
		}
		EndLine(buf);
		first = "";
	}
	pfree(pieces);
}

static void
AppendPart(StringInfo buf, const List *table, const int *widths, int from, int to)
{
	TablePart part = {widths, from, to, .gap = 1};
	int room = REPORT_WIDTH - INDENT; /* for the first column */

	for (int column = from; column < to; column++)
		room -= part.gap + widths[column];

	/* Columns are two spaces apart if there is room for that. */
	if (room - widths[0] >= to - from)
		part.gap++;
	part.first_width = Min(room, widths[0]);

	foreach_ptr (TableRow, row, table)
	{
		if (IsHeading(row))
			AppendWrapped(buf, "", 0, EntryOf(row, 0));
		else
			AppendRow(buf, row, &part);
		if (row->note)
			AppendWrapped(buf, "    ! ", 3 * INDENT, row->note);
	}
}

/* Append a table.  One that is too wide is shown in parts, each with the first column. */
void
AppendTable(StringInfo buf, const List *table)
{
	int columns = CountColumns(table);
	int *widths = palloc(columns * sizeof(int));
	int from = 1;

	for (int column = 0; column < columns; column++)
		widths[column] = ColumnWidth(table, column);

	while (from < columns)
	{
		int used = INDENT + Min(widths[0], MIN_FIRST_WIDTH);
		int to = from;

		while (to < columns && used + 1 + widths[to] <= REPORT_WIDTH)
		{
			used += 1 + widths[to];
			to++;
		}
		if (from > 1)
			EndLine(buf);
		AppendPart(buf, table, widths, from, to);
		from = to;
	}
}

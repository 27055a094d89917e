/*-------------------------------------------------------------------------
 *
 * layout.c
 *	  Fits paragraphs and tables into the width of a mail.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/document.h"
#include "report/words.h"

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
	foreach_ptr (char, line, *text ? WrappedLines(text, REPORT_WIDTH - indent) : NIL)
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

static int
CountColumns(const List *table)
{
	return list_length(((TableRow *) linitial(table))->entries);
}

static int
ColumnWidth(const List *table, int column)
{
	int width = 0;

	foreach_ptr (TableRow, row, table)
		if (list_length(row->entries) > 1)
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

/*
 * Append the first column, and those from "from" to before "to".  A first entry that is
 * too long gets its own line, and any other goes on in the next.
 */
static void
AppendColumns(StringInfo buf, const List *table, const int *widths, int from, int to)
{
	List **pieces = palloc0(to * sizeof(List *));
	int room = REPORT_WIDTH - INDENT;
	int gap = 1;

	for (int column = from; column < to; column++)
		room -= gap + widths[column];
	if (room - widths[0] >= to - from)
		gap++;
	room = Min(room, widths[0]);

	foreach_ptr (TableRow, row, table)
	{
		const char *first = EntryOf(row, 0);
		bool heading = list_length(row->entries) == 1;
		int height = 0;

		if (heading || TextWidth(first) > room)
		{
			AppendWrapped(buf, heading ? "" : "  ", heading ? 0 : INDENT, first);
			first = "";
		}
		for (int column = from; column < to && !heading; column++)
		{
			pieces[column] = WrappedLines(EntryOf(row, column), widths[column]);
			height = Max(height, list_length(pieces[column]));
		}

		for (int i = 0; i < height; i++, first = "")
		{
			appendStringInfo(buf, "%*s%s%*s", INDENT, "", first, room - TextWidth(first), "");
			for (int column = from; column < to; column++)
			{
				const char *text =
					i < list_length(pieces[column]) ? list_nth(pieces[column], i) : "";

				appendStringInfo(buf, "%*s%s", gap + widths[column] - TextWidth(text), "", text);
			}
			EndLine(buf);
		}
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

	for (int column = 0; column < columns; column++)
		widths[column] = ColumnWidth(table, column);

	for (int from = 1, to; from < columns; from = to)
	{
		int used = INDENT + Min(widths[0], MIN_FIRST_WIDTH);

		for (to = from; to < columns && (used += 1 + widths[to]) <= REPORT_WIDTH;)
			to++;
		if (from > 1)
			EndLine(buf);
		AppendColumns(buf, table, widths, from, to);
	}
}

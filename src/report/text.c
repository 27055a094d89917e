/*-------------------------------------------------------------------------
 *
 * text.c
 *	  Renders a report as plain text, for a mail.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "report/document.h"
#include "report/words.h"

#define INDENT 2
#define FACT_NAME_WIDTH 24

/* A table's first column keeps this much, and the others have to share the rest. */
#define MIN_FIRST_WIDTH 10
#define MIN_FOLD 7
#define MAX_COLUMN_WIDTH (REPORT_WIDTH - INDENT - MIN_FIRST_WIDTH - 1)

static void
EndLine(StringInfo buf)
{
	while (buf->len > 0 && buf->data[buf->len - 1] == ' ')
		buf->len--;
	appendStringInfoChar(buf, '\n');
}

/* The first line starts with the prefix, and the others with so many spaces. */
static void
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

static const char *
CellText(const TableLine *line, int column)
{
	return column < list_length(line->cells) ? ((TableCell *) list_nth(line->cells, column))->text :
											   "";
}

/* A header may be folded to so many columns, but not within a word. */
static int
ColumnWidth(const List *lines, int column, int fold)
{
	const char *header = CellText(linitial(lines), column);
	int width = Min(TextWidth(header), fold);

	for (int length; *header; header += length + (header[length] == ' '))
		width = Max(width, TextWidth(pnstrdup(header, length = (int) strcspn(header, " "))));
	foreach_ptr (TableLine, line, lines)
		if (line != linitial(lines) && list_length(line->cells) > 1)
			width = Max(width, TextWidth(CellText(line, column)));
	return Min(width, MAX_COLUMN_WIDTH);
}

static int
TableWidth(const List *lines, int fold)
{
	int width = INDENT - 1;

	for (int column = 0; column < list_length(((TableLine *) linitial(lines))->cells); column++)
		width += 1 + ColumnWidth(lines, column, fold);
	return width;
}

/* Can each line of the table be printed as one? */
bool
FitsThePage(const DocumentItem *table)
{
	return TableWidth(table->lines, MIN_FOLD) <= REPORT_WIDTH;
}

/*
 * The first column, and those from "from" to before "to".  A first cell that is
 * too long gets its own line, and any other goes on in the next.
 */
static void
AppendColumns(StringInfo buf, const List *lines, const int *widths, int from, int to)
{
	List **pieces = palloc0(to * sizeof(List *));
	int room = REPORT_WIDTH - INDENT;
	int gap = 1;

	for (int column = from; column < to; column++)
		room -= gap + widths[column];
	if (room - widths[0] >= to - from)
		gap++;
	room = Min(room, widths[0]);

	foreach_ptr (TableLine, line, lines)
	{
		const char *first = CellText(line, 0);
		bool heading = list_length(line->cells) == 1;
		int height = 0;

		if (heading || TextWidth(first) > room)
		{
			AppendWrapped(buf, heading ? "" : "  ", heading ? 0 : INDENT, first);
			first = "";
		}
		for (int column = from; column < to && !heading; column++)
		{
			pieces[column] = WrappedLines(CellText(line, column), widths[column]);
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
		if (line->note)
			AppendWrapped(buf, "    ! ", 3 * INDENT, line->note);
	}
}

/*
 * A table that is too wide has its headers folded, and is then shown in parts, each
 * with the first column.
 */
static void
AppendTable(StringInfo buf, const List *lines)
{
	int columns = list_length(((TableLine *) linitial(lines))->cells);
	int *widths = palloc(columns * sizeof(int));
	int fold = MAX_COLUMN_WIDTH;

	/* Leave room for two spaces between columns, which tells folded headers apart. */
	if (TableWidth(lines, fold) > REPORT_WIDTH)
		while (fold > MIN_FOLD && TableWidth(lines, fold) + columns > REPORT_WIDTH)
			fold -= 2;
	for (int column = 0; column < columns; column++)
		widths[column] = ColumnWidth(lines, column, fold);

	for (int from = 1, to; from < columns; from = to)
	{
		int used = INDENT + Min(widths[0], MIN_FIRST_WIDTH);

		for (to = from; to < columns && (used += 1 + widths[to]) <= REPORT_WIDTH;)
			to++;
		if (from > 1)
			EndLine(buf);
		AppendColumns(buf, lines, widths, from, to);
	}
}

static void
AppendVerbatim(StringInfo buf, const char *text)
{
	while (*text)
	{
		int length = (int) strcspn(text, "\n");

		appendStringInfoString(buf, Shortened(pnstrdup(text, length), REPORT_WIDTH));
		EndLine(buf);
		text += length + (text[length] == '\n');
	}
}

static void
AppendItem(StringInfo buf, const DocumentItem *item)
{
	if (item->kind == ITEM_TABLE)
		AppendTable(buf, item->lines);
	else if (item->kind == ITEM_VERBATIM)
		AppendVerbatim(buf, item->text);
	else if (item->kind == ITEM_BULLET)
		AppendWrapped(buf, "- ", INDENT, item->text);
	else if (item->kind != ITEM_FACTS)
		AppendWrapped(buf, "", item->kind == ITEM_LINE ? INDENT : 0, item->text);
	else
		foreach_ptr (TableLine, line, item->lines)
			AppendWrapped(buf,
						  psprintf("  %-*s", FACT_NAME_WIDTH,
								   Shortened(CellText(line, 0), FACT_NAME_WIDTH - 1)),
						  INDENT + FACT_NAME_WIDTH, CellText(line, 1));
}

/* The lines that some items take, without empty ones between them. */
int
CountLines(const List *items)
{
	StringInfoData buf;
	int lines = 0;

	initStringInfo(&buf);
	foreach_ptr (DocumentItem, item, items)
		AppendItem(&buf, item);
	for (int i = 0; i < buf.len; i++)
		lines += buf.data[i] == '\n';
	pfree(buf.data);
	return lines;
}

/* An empty line stands between items, unless they belong together. */
static char *
SectionText(const DocumentSection *section)
{
	ItemKind previous = ITEM_PARAGRAPH;
	StringInfoData buf;

	initStringInfo(&buf);
	foreach_ptr (DocumentItem, item, section->items)
	{
		if (item->kind == ITEM_GRID || item->kind == ITEM_LISTING || item->kind == ITEM_PLOTS)
			continue;
		if (buf.len > 0 && !item->attached &&
			!(item->kind == ITEM_BULLET && previous == ITEM_BULLET))
			EndLine(&buf);
		AppendItem(&buf, item);
		previous = item->kind;
	}
	return buf.data;
}

/* The first section is the conclusion, which needs no title.  There is no final line break. */
char *
DocumentText(const List *sections)
{
	StringInfoData buf;

	initStringInfo(&buf);
	foreach_ptr (DocumentSection, section, sections)
	{
		char *text = SectionText(section);

		if (*text != '\0' && buf.len > 0)
		{
			int width = TextWidth(section->title);

			appendStringInfo(&buf, "\n%s\n%s\n\n", section->title,
							 (char *) memset(palloc0(width + 1), '=', width));
		}
		appendStringInfoString(&buf, text);
	}

	buf.data[Max(buf.len - 1, 0)] = '\0';
	return buf.data;
}

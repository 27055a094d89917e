/*-------------------------------------------------------------------------
 *
 * text.c
 *	  Renders a report as plain text, for a mail.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "report/document.h"
#include "report/words.h"

#define INDENT "  "
#define FACT_NAME_WIDTH 24

/* A table's first column keeps this much, and the others have to share the rest. */
#define MIN_FIRST_WIDTH 10

static void
EndLine(StringInfo buf)
{
	while (buf->len > 0 && buf->data[buf->len - 1] == ' ')
		buf->len--;
	appendStringInfoChar(buf, '\n');
}

/* The first line starts with the prefix, and the others are indented past it. */
static void
AppendWrapped(StringInfo buf, const char *prefix, const char *text)
{
	int indent = TextWidth(prefix);

	appendStringInfoString(buf, prefix);
	for (;;)
	{
		int fit = BytesThatFit(text, REPORT_WIDTH - indent);
		int end = fit;

		/* Break at a space, or within a word that is longer than a line. */
		while (end > 0 && text[end] != '\0' && text[end] != ' ')
			end--;
		if (end == 0)
			end = fit;

		appendBinaryStringInfo(buf, text, end);
		EndLine(buf);
		text += end + strspn(text + end, " ");
		if (*text == '\0')
			return;
		appendStringInfoSpaces(buf, indent);
	}
}

static const char *
CellText(const TableLine *line, int column)
{
	return column < list_length(line->cells) ? ((TableCell *) list_nth(line->cells, column))->text : "";
}

static int
ColumnWidth(const List *lines, int column)
{
	int width = 0;
	ListCell *cell;

	foreach (cell, lines)
		if (list_length(((TableLine *) lfirst(cell))->cells) > 1)
			width = Max(width, TextWidth(CellText(lfirst(cell), column)));
	return Min(width, REPORT_WIDTH - MIN_FIRST_WIDTH - (int) strlen(INDENT) - 1);
}

/* The first column, and those from "from" to before "to".  A first cell that is too long gets its own line. */
static void
AppendColumns(StringInfo buf, const List *lines, const int *widths, int from, int to)
{
	int room = REPORT_WIDTH - (int) strlen(INDENT);
	int gap = 1;
	ListCell *cell;

	for (int column = from; column < to; column++)
		room -= gap + widths[column];
	if (room - widths[0] >= to - from)
		gap++;
	room = Min(room, widths[0]);

	foreach (cell, lines)
	{
		const TableLine *line = lfirst(cell);
		const char *first = CellText(line, 0);

		CHECK_FOR_INTERRUPTS();
		if (list_length(line->cells) == 1)
		{
			AppendWrapped(buf, "", first);
			continue;
		}

		if (TextWidth(first) > room)
		{
			AppendWrapped(buf, INDENT, first);
			first = "";
		}
		appendStringInfo(buf, INDENT "%s", first);
		appendStringInfoSpaces(buf, room - TextWidth(first));

		for (int column = from; column < to; column++)
		{
			const char *text = Shortened(CellText(line, column), widths[column]);

			appendStringInfoSpaces(buf, gap + widths[column] - TextWidth(text));
			appendStringInfoString(buf, text);
		}
		EndLine(buf);
		if (line->note)
			AppendWrapped(buf, INDENT INDENT "! ", line->note);
	}
}

/* A table that is too wide is shown in parts, each with the first column. */
static void
AppendTable(StringInfo buf, const List *lines)
{
	int columns = list_length(((TableLine *) linitial(lines))->cells);
	int *widths = palloc(columns * sizeof(int));

	for (int column = 0; column < columns; column++)
		widths[column] = ColumnWidth(lines, column);

	for (int from = 1, to; from < columns; from = to)
	{
		int used = (int) strlen(INDENT) + Min(widths[0], MIN_FIRST_WIDTH);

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
	ListCell *cell;

	if (item->kind == ITEM_TABLE)
		AppendTable(buf, item->lines);
	else if (item->kind == ITEM_VERBATIM)
		AppendVerbatim(buf, item->text);
	else if (item->kind != ITEM_FACTS)
		AppendWrapped(buf, item->kind == ITEM_BULLET ? "- " : "", item->text);
	else
		foreach (cell, item->lines)
			AppendWrapped(buf, psprintf(INDENT "%-*s", FACT_NAME_WIDTH, Shortened(CellText(lfirst(cell), 0), FACT_NAME_WIDTH - 1)),
						  CellText(lfirst(cell), 1));
}

static bool
IsInText(const DocumentItem *item)
{
	return item->kind != ITEM_GRID && item->kind != ITEM_LISTING && item->kind != ITEM_PLOTS;
}

/* An empty line stands between items, unless they belong together. */
static char *
SectionText(const DocumentSection *section)
{
	const DocumentItem *previous = NULL;
	StringInfoData buf;
	ListCell *cell;

	initStringInfo(&buf);
	foreach (cell, section->items)
	{
		const DocumentItem *item = lfirst(cell);

		if (!IsInText(item))
			continue;
		if (!section->tight && previous && item->kind != ITEM_NOTE && item->kind != ITEM_FACTS &&
			!(item->kind == ITEM_BULLET && (previous->kind == ITEM_BULLET || previous->kind == ITEM_HEADING)) &&
			!(item->kind == ITEM_VERBATIM && previous->kind == ITEM_NOTE))
			EndLine(&buf);
		AppendItem(&buf, item);
		previous = item;
	}
	return buf.data;
}

/* The first section is the conclusion, which needs no title.  There is no final line break. */
char *
DocumentText(const List *sections)
{
	StringInfoData buf;
	ListCell *cell;

	initStringInfo(&buf);
	foreach (cell, sections)
	{
		const DocumentSection *section = lfirst(cell);
		char *text = SectionText(section);

		if (*text != '\0' && buf.len > 0)
		{
			int width = TextWidth(section->title);

			appendStringInfo(&buf, "\n%s\n%s\n\n", section->title, (char *) memset(palloc0(width + 1), '=', width));
		}
		appendStringInfoString(&buf, text);
	}

	buf.data[Max(buf.len - 1, 0)] = '\0';
	return buf.data;
}

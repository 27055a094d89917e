/*-------------------------------------------------------------------------
 *
 * document.c
 *	  The parts that a report is written in, as plain text and as HTML at once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/compat.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/layout.h"

/* A command with more lines than this is left to the end of the report. */
#define MAX_COMMAND_LINES 8

Document *
NewDocument(void)
{
	Document *document = palloc0(sizeof(Document));

	initStringInfo(&document->text.buf);
	initStringInfo(&document->page.buf);
	return document;
}

/* Return the page, and the plain text without its last line break. */
Report
FinishDocument(Document *document)
{
	StringInfo text = &document->text.buf;

	return (Report){pnstrdup(text->data, Max(text->len - 1, 0)), document->page.buf.data};
}

/* Return a text as HTML. */
const char *
Escaped(const char *text)
{
	static const char special[] = "&<>\"'";
	StringInfoData buf;

	if (strpbrk(text, special) == NULL)
		return text;
	initStringInfo(&buf);
	for (; *text; text++)
		if (strchr(special, *text))
			appendStringInfo(&buf, "&#%d;", *text);
		else
			appendStringInfoChar(&buf, *text);
	return buf.data;
}

void
BeginSection(Document *document, const char *title)
{
	document->text.title = document->page.title = title;
}

/*
 * Return the buffer of the plain text, ready for more.  A section's title is written first if it is
 * still due.  Otherwise "apart" asks for an empty line.
 */
static StringInfo
TextBuffer(Document *document, bool apart)
{
	Output *text = &document->text;

	if (text->title)
	{
		char *underline = pstrdup(text->title);

		memset(underline, '=', strlen(underline));
		appendStringInfo(&text->buf, "\n%s\n%s\n\n", text->title, underline);
	}
	else if (apart && text->buf.len > 0)
		EndLine(&text->buf);
	text->title = NULL;
	return &text->buf;
}

/* Add HTML, in which all text must be escaped. */
void
AddToPage(Document *document, const char *html)
{
	if (document->page.title)
		appendStringInfo(&document->page.buf, "<h2>%s</h2>\n", document->page.title);
	document->page.title = NULL;
	appendStringInfoString(&document->page.buf, html);
}

static void
AddElement(Document *document, const char *tag, const char *attributes, const char *text)
{
	AddToPage(document, psprintf("<%s%s>%s</%s>\n", tag, attributes, Escaped(text), tag));
}

void
AddHeading(Document *document, const char *text)
{
	AppendWrapped(TextBuffer(document, true), "", 0, text);
	AddElement(document, "h3", "", text);
}

/* Add a paragraph, unless it is NULL. */
void
AddParagraph(Document *document, const char *text)
{
	if (text == NULL)
		return;
	AppendWrapped(TextBuffer(document, true), "", 0, text);
	AddElement(document, "p", "", text);
}

/* Add a line straight after the last.  What does not fit is indented. */
void
AddLine(Document *document, const char *text)
{
	AppendWrapped(TextBuffer(document, false), "", 2, text);
	AddElement(document, "p", " class=\"line\"", text);
}

/* Add a paragraph of lines, if there are any, and say how many were over the limit. */
void
AddLines(Document *document, const List *texts, int most)
{
	int shown = list_length(texts) > most ? most - 1 : list_length(texts);

	if (texts == NIL)
		return;
	(void) TextBuffer(document, true);
	AddToPage(document, "<div class=\"lines\">\n");
	for (int i = 0; i < shown; i++)
		AddLine(document, list_nth(texts, i));
	if (shown < list_length(texts))
		AddLine(document, psprintf("The report has %d more of these.", list_length(texts) - shown));
	AddToPage(document, "</div>\n");
}

/* Add lines that must not be wrapped.  The plain text has only as much of each as fits. */
void
AddVerbatim(Document *document, const char *text, bool apart)
{
	StringInfo buf = TextBuffer(document, apart);

	foreach_ptr (char, line, SplitText(text, '\n'))
	{
		appendStringInfoString(buf, Shortened(line, REPORT_WIDTH));
		EndLine(buf);
	}
	AddElement(document, "pre", "", text);
}

/* Add such lines to the page alone, folded away under a title. */
void
AddListing(Document *document, const char *title, const char *text)
{
	AddToPage(document, psprintf("<details><summary>%s</summary><pre>%s</pre></details>\n",
								 Escaped(title), Escaped(text)));
}

static void
AddRowToPage(Document *document, const List *table, const TableRow *row)
{
	char *whole_row = psprintf(" colspan=\"%d\"", CountColumns(table));
	const char *tag = IsHeading(row) || row == linitial(table) ? "th" : "td";

	AddToPage(document, "<tr>");
	for (int i = 0; i < list_length(row->entries); i++)
	{
		const char *attributes = IsHeading(row) ? whole_row : "";

		if (i > 0 && row->classes)
			attributes = psprintf(" class=\"%s\"", (char *) list_nth(row->classes, i - 1));
		AddElement(document, tag, attributes, EntryOf(row, i));
	}
	AddToPage(document, "</tr>");
	if (row->note)
		AddToPage(document, psprintf("<tr><td%s>! %s</td></tr>", whole_row, Escaped(row->note)));
	AddToPage(document, "\n");
}

void
AddTable(Document *document, const List *table)
{
	AppendTable(TextBuffer(document, true), table);
	AddToPage(document, "<div class=\"scroll\"><table>\n");
	foreach_ptr (TableRow, row, table)
		AddRowToPage(document, table, row);
	AddToPage(document, "</table></div>\n");
}

/* Add a command after its purpose, on the same line if it fits. */
void
AddCommand(Document *document, const char *purpose, const char *command)
{
	char *line = psprintf("%s %s", purpose, command + strspn(command, " "));

	if (strchr(line, '\n') == NULL && TextWidth(line) <= REPORT_WIDTH)
		AddLine(document, line);
	else if (list_length(SplitText(command, '\n')) > MAX_COMMAND_LINES)
		AddLine(document, psprintf("%s see the end of the report.", purpose));
	else
	{
		AddLine(document, purpose);
		AddVerbatim(document, command, false);
	}
}

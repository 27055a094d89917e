/*-------------------------------------------------------------------------
 *
 * document.h
 *	  The parts that a report is written in, as plain text and as HTML at once.
 *
 * Text from trials may be anybody's.  It is made printable as it comes in, and is
 * escaped here for the page.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_DOCUMENT_H
#define SPINSTRESS_DOCUMENT_H

#include "lib/stringinfo.h"

#include "port/compat.h"

#define REPORT_WIDTH 72

/* A table is a list of these, whose first is the header.  A row of one entry is a heading. */
typedef struct TableRow
{
	List *entries; /* a NULL is unknown, and shows as a dash */
	List *classes; /* for the page to style those after the first by; may be NIL */
	char *note;	   /* shown beneath it; may be NULL */
} TableRow;

#define AddRow(table, texts) ((table) = lappend(table, NewRow(texts)))

/* One of the two forms.  A section's title is written only once something follows it. */
typedef struct Output
{
	StringInfoData buf;
	const char *title;
} Output;

typedef struct Document
{
	Output text;
	Output page;
} Document;

/* document.c */
extern Document *NewDocument(void);
extern char *FinishText(Document *document);
extern const char *Escaped(const char *text);
extern void AddToPage(Document *document, const char *html);
extern void BeginSection(Document *document, const char *title);
extern void AddHeading(Document *document, const char *text);
extern void AddParagraph(Document *document, const char *text);
extern void AddLine(Document *document, const char *text);
extern void AddLines(Document *document, const List *texts, int most);
extern void AddVerbatim(Document *document, const char *text, bool apart);
extern void AddListing(Document *document, const char *title, const char *text);
extern void AddTable(Document *document, const List *table);

/* layout.c */
extern TableRow *NewRow(List *entries);
extern const char *EntryOf(const TableRow *row, int column);
extern bool FitsThePage(const List *table);
extern void EndLine(StringInfo buf);
extern void AppendWrapped(StringInfo buf, const char *prefix, int indent, const char *text);
extern void AppendTable(StringInfo buf, const List *table);

#endif /* SPINSTRESS_DOCUMENT_H */

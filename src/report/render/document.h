/*-------------------------------------------------------------------------
 *
 * document.h
 *	  The parts that a report is written in, as plain text and as HTML at once.
 *
 * Text from trials may be anybody's.  It is made printable as it comes in, and is escaped here
 * for the page.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_RENDER_DOCUMENT_H
#define SPINSTRESS_RENDER_DOCUMENT_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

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

/* A finished document. */
typedef struct Report
{
	char *text;
	char *page; /* the HTML of its body, with the gaps that figure.c leaves for plots */
} Report;

extern Document *NewDocument(void);
extern Report FinishDocument(Document *document);
extern const char *Escaped(const char *text);
extern void BeginSection(Document *document, const char *title);
extern void AddToPage(Document *document, const char *html);
extern void AddHeading(Document *document, const char *text);
extern void AddParagraph(Document *document, const char *text);
extern void AddLine(Document *document, const char *text);
extern void AddLines(Document *document, const List *texts, int most);
extern void AddVerbatim(Document *document, const char *text, bool apart);
extern void AddListing(Document *document, const char *title, const char *text);
extern void AddTable(Document *document, const List *table);
extern void AddCommand(Document *document, const char *purpose, const char *command);

#endif /* SPINSTRESS_RENDER_DOCUMENT_H */

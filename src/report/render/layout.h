/*-------------------------------------------------------------------------
 *
 * layout.h
 *	  Fits paragraphs and tables into the width of a mail.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_RENDER_LAYOUT_H
#define SPINSTRESS_RENDER_LAYOUT_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#define REPORT_WIDTH 72

/* A table is a list of these, whose first is the header.  A row of one entry is a heading. */
typedef struct TableRow
{
	List *entries; /* a NULL is unknown, and shows as a dash */
	List *classes; /* the HTML classes of the entries after the first; may be NIL */
	char *note;	   /* shown beneath the row; may be NULL */
} TableRow;

#define AddRow(table, texts) ((table) = lappend(table, NewRow(texts)))

extern void EndLine(StringInfo buf);
extern void AppendWrapped(StringInfo buf, const char *prefix, int indent, const char *text);
extern TableRow *NewRow(List *entries);
extern const char *EntryOf(const TableRow *row, int column);
extern bool IsHeading(const TableRow *row);
extern int CountColumns(const List *table);
extern bool FitsThePage(const List *table);
extern void AppendTable(StringInfo buf, const List *table);

#endif /* SPINSTRESS_RENDER_LAYOUT_H */

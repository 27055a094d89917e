/*-------------------------------------------------------------------------
 *
 * document.h
 *	  A report as a structure, which is built once and then rendered.
 *
 * Text from trials may be anybody's.  It is made printable as it comes in, in
 * findings.c, and escaped by whoever renders it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_DOCUMENT_H
#define SPINSTRESS_DOCUMENT_H

#include "port/compat.h"

#define REPORT_WIDTH 72

typedef struct TableCell
{
	const char *text;
	const char *verdict; /* for the page to style it by; may be NULL */
} TableCell;

/* A line of one cell is a heading. */
typedef struct TableLine
{
	List *cells;
	const char *note; /* shown beneath it; may be NULL */
} TableLine;

typedef enum ItemKind
{
	ITEM_HEADING,
	ITEM_PARAGRAPH,
	ITEM_BULLET,
	ITEM_LINE,	   /* a paragraph whose further lines are indented */
	ITEM_VERBATIM, /* lines that must not be wrapped */
	ITEM_TABLE,	   /* the first line is the header */
	ITEM_FACTS,	   /* lines of a name and a value */
	ITEM_GRID,	   /* a table of verdicts, which only the page shows */
	ITEM_LISTING,  /* likewise: verbatim, and folded away under its first line */
	ITEM_PLOTS	   /* likewise */
} ItemKind;

typedef struct DocumentItem
{
	ItemKind kind;
	const char *text;
	List *lines;   /* of TableLine */
	bool attached; /* no empty line comes before it */

	/* For ITEM_PLOTS. */
	const struct Findings *findings;
	const struct Study *study;
} DocumentItem;

typedef struct DocumentSection
{
	const char *title;
	List *items;
} DocumentSection;

extern DocumentSection *NewSection(const char *title);
extern DocumentItem *NewItem(ItemKind kind, const char *text);
extern void AddParagraph(DocumentSection *section, List *items);
extern DocumentItem *AddItem(DocumentSection *section, ItemKind kind, const char *text);
extern TableLine *AddLine(DocumentItem *table, const char *first);
extern void AddCell(TableLine *line, const char *text, const char *verdict);

/* text.c */
extern bool FitsThePage(const DocumentItem *table);
extern int CountLines(const List *items);
extern char *DocumentText(const List *sections);

/* page.c */
extern char *DocumentJson(const List *sections);

#endif /* SPINSTRESS_DOCUMENT_H */

/*-------------------------------------------------------------------------
 *
 * document.c
 *	  A report as a structure, which is built once and then rendered.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "report/document.h"

DocumentSection *
NewSection(const char *title)
{
	DocumentSection *section = palloc0(sizeof(DocumentSection));

	section->title = title;
	return section;
}

DocumentItem *
AddItem(DocumentSection *section, ItemKind kind, const char *text)
{
	DocumentItem *item = palloc(sizeof(DocumentItem));

	*item = (DocumentItem){kind, text};
	section->items = lappend(section->items, item);
	return item;
}

TableLine *
AddLine(DocumentItem *table, const char *first)
{
	TableLine *line = palloc0(sizeof(TableLine));

	AddCell(line, first, NULL);
	table->lines = lappend(table->lines, line);
	return line;
}

/* What is unknown is NULL, and shows as a dash. */
void
AddCell(TableLine *line, const char *text, const char *verdict)
{
	TableCell *cell = palloc(sizeof(TableCell));

	CHECK_FOR_INTERRUPTS();
	*cell = (TableCell){text ? text : "-", verdict};
	line->cells = lappend(line->cells, cell);
}

/*-------------------------------------------------------------------------
 *
 * document.c
 *	  A report as a structure, which is built once and then rendered.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "report/document.h"

DocumentSection *
NewSection(const char *title)
{
	DocumentSection *section = palloc0(sizeof(DocumentSection));

	section->title = title;
	return section;
}

/* Lines and facts belong to the item before them. */
DocumentItem *
NewItem(ItemKind kind, const char *text)
{
	DocumentItem *item = palloc(sizeof(DocumentItem));

	*item = (DocumentItem){kind, text, .attached = kind == ITEM_LINE || kind == ITEM_FACTS};
	return item;
}

/* Add items that stand together, apart from what comes before. */
void
AddParagraph(DocumentSection *section, List *items)
{
	foreach_ptr (DocumentItem, item, items)
		item->attached = foreach_current_index(item) > 0;
	section->items = list_concat(section->items, items);
}

DocumentItem *
AddItem(DocumentSection *section, ItemKind kind, const char *text)
{
	section->items = lappend(section->items, NewItem(kind, text));
	return llast(section->items);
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

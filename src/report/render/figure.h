/*-------------------------------------------------------------------------
 *
 * figure.h
 *	  Leaves places in the page for the plots that the command draws.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_RENDER_FIGURE_H
#define SPINSTRESS_RENDER_FIGURE_H

#include "report/render/document.h"

extern void AddFigure(Document *document, const char *title, const char *note, const char *kind,
					  const List *points);
extern void AddMarkers(Document *document, const List *markers, const List *names);

#endif /* SPINSTRESS_RENDER_FIGURE_H */

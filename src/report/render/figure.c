/*-------------------------------------------------------------------------
 *
 * figure.c
 *	  Leaves places in the page for the plots that the command draws.
 *
 * A plot is a comment in the page, "<!--plot KIND ARGUMENTS", with a line for each point, and
 * a marker is "<!--marker NUMBER-->".  Results/Page.pm replaces both.  All other text is
 * escaped, so none can be taken for one of these.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/compat.h"
#include "report/model/strings.h"
#include "report/render/document.h"
#include "report/render/figure.h"

/* Add a figure, unless it has no points. */
void
AddFigure(Document *document, const char *title, const char *note, const char *kind,
		  const List *points)
{
	if (points)
		AddToPage(
			document,
			psprintf(
				"<figure><figcaption><strong>%s</strong> %s</figcaption>\n<!--plot %s\n%s\n--></figure>\n",
				Escaped(title), Escaped(note), kind, Joined(points, "\n")));
}

/* Add a legend, given the numbers of some markers and what each stands for. */
void
AddMarkers(Document *document, const List *markers, const List *names)
{
	AddToPage(document, "<p class=\"legend\">");
	foreach_ptr (char, name, names)
		AddToPage(document,
				  psprintf("<span><!--marker %d--> %s</span> ",
						   list_nth_int(markers, foreach_current_index(name)), Escaped(name)));
	AddToPage(document, "</p>\n");
}

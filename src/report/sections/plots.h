/*-------------------------------------------------------------------------
 *
 * plots.h
 *	  The page's plots: their titles and legends, and the numbers for the command to draw.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_PLOTS_H
#define SPINSTRESS_SECTIONS_PLOTS_H

#include "report/model/findings.h"
#include "report/render/document.h"

extern void AddOpeningPlot(Document *document, const Findings *findings);
extern void AddPlots(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_PLOTS_H */

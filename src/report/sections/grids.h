/*-------------------------------------------------------------------------
 *
 * grids.h
 *	  Tables of all verdicts: candidates against worker counts, or else machines side by side.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_GRIDS_H
#define SPINSTRESS_SECTIONS_GRIDS_H

#include "report/model/findings.h"
#include "report/render/document.h"

extern void AddGrids(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_GRIDS_H */

/*-------------------------------------------------------------------------
 *
 * unchecked.h
 *	  Tells the reader of a mail what its evidence does not cover.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_UNCHECKED_H
#define SPINSTRESS_SECTIONS_UNCHECKED_H

#include "report/model/findings.h"
#include "report/render/document.h"

extern void AddUnchecked(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_UNCHECKED_H */

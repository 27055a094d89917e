/*-------------------------------------------------------------------------
 *
 * brief.h
 *	  The conclusion: all that a reader needs, in the space of a short mail.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_BRIEF_H
#define SPINSTRESS_SECTIONS_BRIEF_H

#include "report/model/findings.h"
#include "report/render/document.h"

extern List *AddBrief(Document *document, const Findings *findings);
extern char *WriteBrief(const Findings *findings);
extern char *RecommendationText(const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_BRIEF_H */

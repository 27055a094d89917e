/*-------------------------------------------------------------------------
 *
 * builds.h
 *	  What a report says of how builds differ.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_BUILDS_H
#define SPINSTRESS_SECTIONS_BUILDS_H

#include "report/model/findings.h"
#include "report/render/document.h"

extern List *ListBuildCautions(const Findings *findings);
extern List *ListBuildRemarks(const Findings *findings);
extern char *DescribedName(const Findings *findings, const Candidate *candidate);
extern void AddBuilds(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_BUILDS_H */

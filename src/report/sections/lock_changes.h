/*-------------------------------------------------------------------------
 *
 * lock_changes.h
 *	  What a comparison of builds says of the locks that each build takes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_LOCK_CHANGES_H
#define SPINSTRESS_SECTIONS_LOCK_CHANGES_H

#include "report/model/findings.h"
#include "report/render/document.h"

extern void AddLockChanges(Document *document, const Findings *findings);
extern void AddLocksOfBuilds(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_LOCK_CHANGES_H */

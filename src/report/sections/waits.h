/*-------------------------------------------------------------------------
 *
 * waits.h
 *	  What a report says of how much pgbench's clients waited for locks.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_WAITS_H
#define SPINSTRESS_SECTIONS_WAITS_H

#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/render/document.h"

extern const char *LockKindText(LockKind kind);
extern char *ChangedKindsText(const Findings *findings);
extern char *WaitsText(const Json *waits, LockKind kind);
extern List *ListWaitCautions(const Findings *findings);
extern void AddWaits(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_WAITS_H */

/*-------------------------------------------------------------------------
 *
 * checks.h
 *	  What a brief says of the checks on ordinary loads.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_CHECKS_H
#define SPINSTRESS_SECTIONS_CHECKS_H

#include "report/model/findings.h"
#include "report/render/document.h"

extern char *PossibleLossText(const List *checks, const char *subject);
extern char *ChecksText(const Findings *findings);
extern List *AddChecks(Document *document, const Findings *findings, List **explained);

#endif /* SPINSTRESS_SECTIONS_CHECKS_H */

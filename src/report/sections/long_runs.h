/*-------------------------------------------------------------------------
 *
 * long_runs.h
 *	  What a report says of a server's age: the long runs, trends, and background work.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_LONG_RUNS_H
#define SPINSTRESS_SECTIONS_LONG_RUNS_H

#include "report/model/findings.h"
#include "report/render/document.h"

extern char *EqualAgeText(const CaseResult *result);
extern List *ListAgeCautions(const Findings *findings);
extern char *LevelText(const Findings *findings);
extern void AddLongRuns(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_LONG_RUNS_H */

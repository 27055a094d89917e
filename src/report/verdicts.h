/*-------------------------------------------------------------------------
 *
 * verdicts.h
 *	  How a report counts, marks and qualifies verdicts.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_VERDICTS_H
#define SPINSTRESS_VERDICTS_H

#include "report/document.h"
#include "report/findings.h"

extern Verdict Finding(const StudyCell *cell);
extern Standings CountVerdicts(const List *cells);
extern int64 CountWarned(const StudyCell *cell, const char *kind);
extern void WeighVerdicts(Findings *findings);
extern char *IntervalText(const StudyCell *cell);
extern const char *VerdictClass(const StudyCell *cell);
extern void AddVerdictCell(TableLine *line, const StudyCell *cell, bool with_interval);
extern char *MarksText(const List *cells);
extern char *PlaceText(const Findings *findings, const StudyCell *cell);
extern char *CaseText(const Findings *findings, const StudyCell *cell);
extern char *EstimateText(const Findings *findings, const StudyCell *cell);
extern const char *BeyondCycles(const Standings *standings);
extern const char *BaselineName(const Findings *findings);
extern char *RulesOutText(const StudyCell *cell);

#endif /* SPINSTRESS_VERDICTS_H */

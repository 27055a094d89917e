/*-------------------------------------------------------------------------
 *
 * report.h
 *	  The parts of a report.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_REPORT_H
#define SPINSTRESS_REPORT_H

#include "report/document.h"
#include "report/findings.h"

/* So many verdicts with their intervals fit on a line. */
#define COLUMNS_WITH_INTERVALS 3

/* brief.c */
extern DocumentSection *BuildBrief(const Findings *findings);

/* brief_table.c */
extern void AddBriefTable(DocumentSection *brief, const Findings *findings, int most_lines, List **shown);

/* repeat.c */
extern char *RepeatSql(const Findings *findings, const char *function);

/* report.c */
extern List *BuildReport(const Findings *findings);

#endif /* SPINSTRESS_REPORT_H */

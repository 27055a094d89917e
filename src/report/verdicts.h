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

/* What some cells say, leaving out differences that are the pipeline's. */
typedef struct Standings
{
	int counts[VERDICT_KINDS];
	int total;				/* with a verdict */
	const StudyCell *best;	/* the greatest win */
	const StudyCell *least; /* the smallest win */
	const StudyCell *worst; /* the greatest loss */
} Standings;

extern Verdict Finding(const StudyCell *cell);
extern Standings CountVerdicts(const List *cells);
extern List *ListDoubts(const StudyCell *cell);
extern char *IntervalText(const StudyCell *cell);
extern const char *VerdictClass(const StudyCell *cell);
extern void AddVerdictCell(TableLine *line, const StudyCell *cell, bool with_interval);
extern char *MarksText(const List *cells);
extern char *PlaceText(const Findings *findings, const StudyCell *cell);
extern char *BaselineName(const Findings *findings);
extern char *RulesOutText(const StudyCell *cell);
extern const StudyCell *FindCell(const List *cells, const Site *site, const Study *study, int workers);
extern List *ListCounts(const List *cells);

#endif /* SPINSTRESS_VERDICTS_H */

/*-------------------------------------------------------------------------
 *
 * results.h
 *	  Ordering, picking and counting the results of a report.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_RESULTS_H
#define SPINSTRESS_MODEL_RESULTS_H

#include "report/model/findings.h"

/* What to tell results apart by, in the order of sorting. */
#define BY_CANDIDATE 0x01
#define BY_MACHINE 0x02
#define BY_BATCH 0x04
#define BY_WORKERS 0x08
#define BY_LOAD 0x10 /* like BY_WORKERS, but by per_cpu where there is one */

#define BY_CASE (BY_MACHINE | BY_BATCH | BY_WORKERS)

#define FirstResult(results) ((CaseResult *) linitial(results))
#define GroupResults(results, by) GroupItems(results, CompareResults, by)

extern int CompareResults(const void *one, const void *other, int by);
extern int Differences(const List *results);
extern CaseResult *FindResult(const List *results, const CaseResult *like, int by);
extern CaseResult *FindExtreme(const List *results, bool highest);
extern List *JudgedResults(const List *results);
extern List *PgbenchResults(const List *results);
extern List *DecisiveResults(List *results);
extern Verdict EffectiveVerdict(const CaseResult *result);
extern Standings CountVerdicts(const List *results);
extern Candidate *CommonBaseline(const Findings *findings);

#endif /* SPINSTRESS_MODEL_RESULTS_H */

/*-------------------------------------------------------------------------
 *
 * phrases.h
 *	  The names and phrases that several parts of a report use.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_PHRASES_H
#define SPINSTRESS_SECTIONS_PHRASES_H

#include "report/model/findings.h"

extern const char *VerdictName(Verdict verdict);
extern const char *UnjudgedText(Unjudged reason, const Summary *summary);
extern const char *WorkerNoun(bool under_pgbench);
extern const char *CandidatePhrase(const Findings *findings, const Candidate *candidate);
extern char *BatchTitle(const PooledBatch *batch);
extern const char *LoadRemark(const char *load);
extern char *BatchHeading(const Findings *findings, const CaseResult *result);
extern char *ResultName(const CaseResult *result, int by);
extern char *CaseName(const Findings *findings, const CaseResult *result);
extern char *CasePhrase(const Findings *findings, const CaseResult *result);
extern const char *BaselineName(const Findings *findings);
extern List *NameWarnings(const Findings *findings, WarningSet warnings);
extern double ConfidencePercent(void);
extern char *ConfidenceText(const Findings *findings);
extern char *IntervalText(const CaseResult *result);

#endif /* SPINSTRESS_SECTIONS_PHRASES_H */

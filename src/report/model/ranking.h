/*-------------------------------------------------------------------------
 *
 * ranking.h
 *	  Puts the candidates in order, and after a search recommends one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_RANKING_H
#define SPINSTRESS_MODEL_RANKING_H

#include "report/model/findings.h"

extern double ToleratedLoss(const CaseResult *result);
extern CaseResult *WeakestResult(const List *results);
extern Candidate *ChosenCandidate(const Findings *findings);
extern Candidate *ProvenSubject(const Findings *findings);
extern void RankCandidates(Findings *findings);

#endif /* SPINSTRESS_MODEL_RANKING_H */

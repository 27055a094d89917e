/*-------------------------------------------------------------------------
 *
 * recommendation.h
 *	  The outcome of a search.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_RECOMMENDATION_H
#define SPINSTRESS_RECOMMENDATION_H

#include "report/findings.h"

extern const Contender *ChooseRecommended(const Findings *findings);
extern const Contender *ChosenContender(const Findings *findings);
extern List *RankContenders(const Findings *findings);
extern char *RecommendationText(const Findings *findings, int most);

#endif /* SPINSTRESS_RECOMMENDATION_H */

/*-------------------------------------------------------------------------
 *
 * screening.h
 *	  Narrows many candidates down to a few finalists.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SCREENING_H
#define SPINSTRESS_SCREENING_H

#include "nodes/pg_list.h"

#include "stats/evidence.h"

#define FINALISTS 4

typedef struct Screening Screening;

extern Screening *BeginScreening(int cases, int candidates);
extern void RecordScreeningRound(Screening *screening, int place, const Outcome *outcomes);
extern bool DropCandidates(Screening *screening, double affordable);
extern bool Survives(const Screening *screening, int candidate);
extern List *ListSurvivors(const Screening *screening);

#endif /* SPINSTRESS_SCREENING_H */

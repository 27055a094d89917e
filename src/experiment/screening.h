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

#include "experiment/evidence.h"

#define FINALISTS 4

typedef struct Screening Screening;

extern Screening *BeginScreening(int blocks, int candidates);
extern void RecordScreeningRound(Screening *screening, int block, const Outcome *outcomes);
extern bool DropCandidates(Screening *screening, double affordable);
extern bool Survives(const Screening *screening, int candidate);
extern List *ListSurvivors(const Screening *screening);

#endif /* SPINSTRESS_SCREENING_H */

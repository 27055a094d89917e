/*-------------------------------------------------------------------------
 *
 * finals.h
 *	  Decides which finalists of a search, and which cases, get more rounds.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FINALS_H
#define SPINSTRESS_FINALS_H

#include "stats/evidence.h"

typedef struct Finals Finals;

extern Finals *BeginFinals(int cases, int candidates);
extern void RecordEvidence(Finals *finals, int place, int candidate, const Evidence *evidence,
						   double risk);
extern bool StaysIn(const Finals *finals, int candidate);
extern bool NeedsEvidence(const Finals *finals, int place);

#endif /* SPINSTRESS_FINALS_H */

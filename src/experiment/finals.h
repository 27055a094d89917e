/*-------------------------------------------------------------------------
 *
 * finals.h
 *	  Decides which finalists of a search, and which blocks, get more rounds.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FINALS_H
#define SPINSTRESS_FINALS_H

#include "experiment/evidence.h"

typedef struct Finals Finals;

extern Finals *BeginFinals(int blocks, int candidates);
extern void RecordEvidence(Finals *finals, int block, int candidate, const Evidence *evidence,
						   double risk);
extern bool StaysIn(const Finals *finals, int candidate);
extern bool NeedsEvidence(const Finals *finals, int block);

#endif /* SPINSTRESS_FINALS_H */

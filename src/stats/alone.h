/*-------------------------------------------------------------------------
 *
 * alone.h
 *	  Tells whether one worker had the lock to itself for most of a run.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_ALONE_H
#define SPINSTRESS_ALONE_H

#include "stats/trials.h"

extern bool MostlyRanAlone(const List *runs);

#endif /* SPINSTRESS_ALONE_H */

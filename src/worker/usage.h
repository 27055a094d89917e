/*-------------------------------------------------------------------------
 *
 * usage.h
 *	  Measures a worker's CPU time, context switches, spins and sleeps.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_USAGE_H
#define SPINSTRESS_USAGE_H

#include "shared/lock.h"
#include "shared/tally.h"

extern void OpenUsage(void);
extern void BeginUsage(const Waiter *me);
extern void EndUsage(const Waiter *me, Tally *tally);

#endif /* SPINSTRESS_USAGE_H */

/*-------------------------------------------------------------------------
 *
 * delays.h
 *	  What the ways of waiting really cost on this machine, in nanoseconds.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_DELAYS_H
#define SPINSTRESS_DELAYS_H

#include "port/instructions.h"

extern double TimeDelay(Delay delay);
extern int DelaysIn(int ns, Delay delay);
extern double TimeYield(void);
extern double TimeSleep(void);
extern double TimeClock(void);

#endif /* SPINSTRESS_DELAYS_H */

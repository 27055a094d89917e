/*-------------------------------------------------------------------------
 *
 * delay_times.h
 *	  Measures how long delay instructions, yields and sleeps take on this machine.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_DELAY_TIMES_H
#define SPINSTRESS_DELAY_TIMES_H

#include "port/instructions.h"

extern double TimeDelay(Delay delay);
extern int DelaysIn(int ns, Delay delay);
extern double TimeYield(void);
extern double TimeSleep(void);
extern double TimeClock(void);

#endif /* SPINSTRESS_DELAY_TIMES_H */

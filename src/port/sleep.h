/*-------------------------------------------------------------------------
 *
 * sleep.h
 *	  A sleep that takes as long as it was asked to.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SLEEP_H
#define SPINSTRESS_SLEEP_H

extern void ForgetSleeps(void);
extern void SleepFor(int64 ns);

#endif /* SPINSTRESS_SLEEP_H */

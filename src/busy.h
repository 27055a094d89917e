/*-------------------------------------------------------------------------
 *
 * busy.h
 *	  Calibration of the busy work.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_BUSY_H
#define SPINSTRESS_BUSY_H

extern int CalibratedLoopsPerUs(void);
extern double TimeBusyWork(uint64 loops);

#endif /* SPINSTRESS_BUSY_H */

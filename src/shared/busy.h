/*-------------------------------------------------------------------------
 *
 * busy.h
 *	  The busy work, and its calibration.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_BUSY_H
#define SPINSTRESS_BUSY_H

extern uint64 MultiplyChain(uint64 value, uint64 loops) pg_attribute_aligned(64);
extern int CalibratedLoopsPerUs(void);
extern double TimeBusyWork(uint64 loops);

#endif /* SPINSTRESS_BUSY_H */

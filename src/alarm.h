/*-------------------------------------------------------------------------
 *
 * alarm.h
 *	  A worker's signals: the deadline, termination, and a watchdog.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_ALARM_H
#define SPINSTRESS_ALARM_H

#include "hammer.h"
#include "segment.h"

extern void TakeOverSignals(Run *run, int worker);
extern void StartAlarm(Hammer *hammer);
extern void StopAlarm(void);
extern void BlockSignals(void);

#endif /* SPINSTRESS_ALARM_H */

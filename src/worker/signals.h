/*-------------------------------------------------------------------------
 *
 * signals.h
 *	  A worker's signal handling: the warm-up, the deadline, SIGTERM and a watchdog.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SIGNALS_H
#define SPINSTRESS_SIGNALS_H

#include "shared/segment.h"
#include "worker/measured_loop.h"

extern void TakeOverSignals(Run *run, int worker);
extern void StartAlarm(LoopState *loop);
extern void StopAlarm(void);
extern void BlockSignals(void);

#endif /* SPINSTRESS_SIGNALS_H */

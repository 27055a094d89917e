/*-------------------------------------------------------------------------
 *
 * waiting.h
 *	  Decides which strategies a real server can use to wait for its locks.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_WAITING_H
#define SPINSTRESS_WAITING_H

#include "worker/presets.h"

extern const char *WaitingLock(const Preset *preset);
extern bool WaitsForLWLock(const char *strategy);
extern char *ParseWaiting(const char *text, Strategy *strategy);

#endif /* SPINSTRESS_WAITING_H */

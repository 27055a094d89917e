/*-------------------------------------------------------------------------
 *
 * waiting.h
 *	  The strategies that can be a server's way of waiting.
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

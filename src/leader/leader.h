/*-------------------------------------------------------------------------
 *
 * leader.h
 *	  Starts a run, waits for it, and collects its result, in the calling backend.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LEADER_H
#define SPINSTRESS_LEADER_H

#include "leader/result.h"

extern const StressResult *LeadRun(const Request *request, Spelling spelling, const char *library);
extern const StressResult *LeadSweepRun(const Request *request, Spelling spelling,
										const char *library, bool reuse_workers);
extern const StressResult *LastResult(void);

#endif /* SPINSTRESS_LEADER_H */

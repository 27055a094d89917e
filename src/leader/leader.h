/*-------------------------------------------------------------------------
 *
 * leader.h
 *	  One run, as the calling backend sees it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LEADER_H
#define SPINSTRESS_LEADER_H

#include "leader/result.h"

extern const StressResult *LeadRun(const Request *request, Spelling spelling, const char *library,
								   bool in_sweep);
extern const StressResult *LastResult(void);

#endif /* SPINSTRESS_LEADER_H */

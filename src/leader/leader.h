/*-------------------------------------------------------------------------
 *
 * leader.h
 *	  Runs, as the calling backend sees them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LEADER_H
#define SPINSTRESS_LEADER_H

#include "leader/result.h"

extern const StressResult *LeadRun(const Request *request, Spelling spelling, const char *library);
extern const StressResult *LeadSweepRun(const Request *request, Spelling spelling,
										const char *library, bool same_crew);
extern const StressResult *LastResult(void);

#endif /* SPINSTRESS_LEADER_H */

/*-------------------------------------------------------------------------
 *
 * leader.h
 *	  One run, as the calling backend sees it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LEADER_H
#define SPINSTRESS_LEADER_H

#include "result.h"

extern const Result *LeadRun(const Request *request, const char *library);
extern const Result *LastResult(void);

#endif /* SPINSTRESS_LEADER_H */

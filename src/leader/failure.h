/*-------------------------------------------------------------------------
 *
 * failure.h
 *	  Tells the user why a run has no result.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FAILURE_H
#define SPINSTRESS_FAILURE_H

#include "leader/crew.h"

extern void ReportNoProgress(const Crew *crew);
extern void ReportFailure(const Crew *crew);

#endif /* SPINSTRESS_FAILURE_H */

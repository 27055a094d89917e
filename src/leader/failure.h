/*-------------------------------------------------------------------------
 *
 * failure.h
 *	  Tells the user why a run has no result.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_FAILURE_H
#define SPINSTRESS_FAILURE_H

#include "leader/pool.h"

extern void ReportNoProgress(const WorkerPool *pool);
extern void ReportFailure(const WorkerPool *pool);

#endif /* SPINSTRESS_FAILURE_H */

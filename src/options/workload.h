/*-------------------------------------------------------------------------
 *
 * workload.h
 *	  The options of a workload, and what they must agree on.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_WORKLOAD_H
#define SPINSTRESS_WORKLOAD_H

#include "shared/lock.h"
#include "shared/request.h"

extern const Option WorkloadOptions[];

extern void ReadWorkload(const char *text, Workload *workload);
extern void CheckWorkload(Workload *workload, const LockType *type);
extern char *WorkloadText(const Workload *workload);

#endif /* SPINSTRESS_WORKLOAD_H */

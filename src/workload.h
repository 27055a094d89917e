/*-------------------------------------------------------------------------
 *
 * workload.h
 *	  Workloads, and their text form.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_WORKLOAD_H
#define SPINSTRESS_WORKLOAD_H

#include "settings.h"

extern void ParseWorkload(const char *text, Workload *workload);
extern char *WorkloadText(const Workload *workload);

#endif /* SPINSTRESS_WORKLOAD_H */

/*-------------------------------------------------------------------------
 *
 * topology.h
 *	  How the CPUs are grouped into cores and NUMA nodes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TOPOLOGY_H
#define SPINSTRESS_TOPOLOGY_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

#include "port/cpus.h"

/* Two workers on one core, while another core had none.  Workers count from 1. */
typedef struct SharedCore
{
	int first; /* 0 if there are no such two */
	int second;
} SharedCore;

extern List *OrderCpus(const char *root, const Bitmapset *allowed, CpuOrder order);
extern SharedCore FindSharedCore(const char *root, const Bitmapset *allowed, const CpuList *pinning,
								 int workers);

#endif /* SPINSTRESS_TOPOLOGY_H */

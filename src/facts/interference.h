/*-------------------------------------------------------------------------
 *
 * interference.h
 *	  CPU time that other work, a cgroup quota or a hypervisor withholds from a run.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_INTERFERENCE_H
#define SPINSTRESS_INTERFERENCE_H

#include "nodes/bitmapset.h"

#include "port/cpus.h"

typedef struct CpuTicks
{
	int64 all;
	int64 stolen;
} CpuTicks;

/* The kernel's running totals at one moment.  Zero where unknown. */
typedef struct KernelCounters
{
	int64 read_at;
	int64 throttlings;
	CpuTicks cpus[MAX_CPUS];
} KernelCounters;

/* What happened between two moments.  Zero where unknown. */
typedef struct Interference
{
	int64 throttlings;
	int stolen_cpu;		 /* of those used, the one that lost the most */
	double stolen_share; /* of its time */
} Interference;

extern void ReadKernelCounters(const char *root, KernelCounters *counters);
extern Interference InterferenceSince(const char *root, KernelCounters *counters,
									  const Bitmapset *cpus);

#endif /* SPINSTRESS_INTERFERENCE_H */

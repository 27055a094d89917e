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

/* The kernel's running totals at one moment. */
typedef struct KernelCounters
{
	int64 throttlings;
	const char *stat; /* the text of /proc/stat */
} KernelCounters;

/* What happened between two moments.  Zero where unknown. */
typedef struct Interference
{
	int64 throttlings;
	int stolen_cpu;		 /* of those used, the one that lost the most */
	double stolen_share; /* of its time */
} Interference;

extern KernelCounters ReadKernelCounters(const char *root);
extern Interference InterferenceSince(const char *root, KernelCounters before,
									  const Bitmapset *cpus);

#endif /* SPINSTRESS_INTERFERENCE_H */

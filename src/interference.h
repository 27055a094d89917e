/*-------------------------------------------------------------------------
 *
 * interference.h
 *	  CPU time that a cgroup quota or a hypervisor withholds from the server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_INTERFERENCE_H
#define SPINSTRESS_INTERFERENCE_H

/* Running totals, or their growth over a run.  Zero where unknown. */
typedef struct Interference
{
	int64 throttlings;
	int64 ticks; /* of all CPUs, in any state */
	int64 stolen_ticks;
} Interference;

extern double CpuQuota(const char *root, char **directory);
extern Interference ReadInterference(const char *root);
extern Interference InterferenceSince(const char *root, Interference before);

#endif /* SPINSTRESS_INTERFERENCE_H */

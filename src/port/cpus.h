/*-------------------------------------------------------------------------
 *
 * cpus.h
 *	  Which CPUs the workers may use, pinning them, and how long they queue for one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CPUS_H
#define SPINSTRESS_CPUS_H

#include "nodes/bitmapset.h"

#define MAX_CPUS 1024
#define NO_CPU (-1)

/* The words that "cpus" takes, or CPUS_LISTED for numbers. */
typedef enum CpuOrder
{
	CPUS_UNPINNED,
	CPUS_ALL,
	CPUS_CORES,
	CPUS_SIBLINGS,
	CPUS_NODES,
	CPUS_LISTED
} CpuOrder;

/* The CPUs to which the workers are assigned, round-robin. */
typedef struct CpuList
{
	CpuOrder order;
	int count; /* 0 if unpinned */
	int16 cpus[MAX_CPUS];
} CpuList;

static inline int
CpuFor(const CpuList *list, int worker)
{
	return list->count > 0 ? list->cpus[worker % list->count] : NO_CPU;
}

extern Bitmapset *AllowedCpus(void);
extern int CountAllowedCpus(void);
extern int CountUsableCpus(const CpuList *list, int workers);
extern void PinToCpu(int cpu);
extern int CurrentCpu(void);
extern int64 CpuTimeOf(int pid);
extern int OpenQueueTime(void);
extern int64 ReadQueueTime(int file);

#endif /* SPINSTRESS_CPUS_H */

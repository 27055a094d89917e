/*-------------------------------------------------------------------------
 *
 * cpus.h
 *	  Which CPUs the workers may use, and pinning them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CPUS_H
#define SPINSTRESS_CPUS_H

#include "settings.h"

extern void ResolveCpuList(CpuList *list);
extern int CountAllowedCpus(void);
extern int CountUsableCpus(const CpuList *list, int workers);
extern void PinToCpu(int cpu);
extern int CurrentCpu(void);

#endif /* SPINSTRESS_CPUS_H */

/*-------------------------------------------------------------------------
 *
 * cpus.h
 *	  Which CPUs the workers may use, and pinning them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CPUS_H
#define SPINSTRESS_CPUS_H

#include "nodes/bitmapset.h"

#include "shared/request.h"

extern Bitmapset *AllowedCpus(void);
extern int CountAllowedCpus(void);
extern int CountUsableCpus(const CpuList *list, int workers);
extern void PinToCpu(int cpu);
extern int CurrentCpu(void);

#endif /* SPINSTRESS_CPUS_H */

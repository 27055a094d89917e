/*-------------------------------------------------------------------------
 *
 * cpu_model.h
 *	  The name of the CPU, which each architecture gives in its own way.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CPU_MODEL_H
#define SPINSTRESS_CPU_MODEL_H

extern const char *CpuModel(const char *root, const char *cpuinfo);

#endif /* SPINSTRESS_CPU_MODEL_H */

/*-------------------------------------------------------------------------
 *
 * cgroup.h
 *	  The limits that cgroups put on the server's CPU time and memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CGROUP_H
#define SPINSTRESS_CGROUP_H

extern double CpuQuota(const char *root);
extern int64 CountThrottlings(const char *root);
extern double CgroupMemoryLeft(const char *root);

#endif /* SPINSTRESS_CGROUP_H */

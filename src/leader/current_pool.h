/*-------------------------------------------------------------------------
 *
 * current_pool.h
 *	  Creates, reuses and ends this backend's worker pool.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CURRENT_POOL_H
#define SPINSTRESS_CURRENT_POOL_H

#include "leader/pool.h"

extern WorkerPool *GetPoolForRun(const Request *request, bool reuse_workers);
extern void CheckPool(WorkerPool *pool);
extern void CreateLockResource(WorkerPool *pool);
extern void ReleaseLockResource(WorkerPool *pool);
extern void KeepPool(void);
extern void EndPool(void);

#endif /* SPINSTRESS_CURRENT_POOL_H */

/*-------------------------------------------------------------------------
 *
 * roster.h
 *	  This backend's pool: when it is formed, kept, replaced and ended.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_ROSTER_H
#define SPINSTRESS_ROSTER_H

#include "leader/pool.h"

extern WorkerPool *ProvidePool(const Request *request, bool same_crew);
extern void CheckPool(WorkerPool *pool);
extern void CreateLockResource(WorkerPool *pool);
extern void ReleaseLockResource(WorkerPool *pool);
extern void KeepPool(void);
extern void EndPool(void);

#endif /* SPINSTRESS_ROSTER_H */

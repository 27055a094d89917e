/*-------------------------------------------------------------------------
 *
 * pool.h
 *	  Launching the workers of a pool, and making sure that they exit.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_POOL_H
#define SPINSTRESS_POOL_H

#include "postmaster/bgworker.h"

#include "shared/segment.h"

/* How long to wait for workers to exit.  It is short enough to answer a cancel within a second. */
#define EXIT_TIMEOUT (800 * NS_PER_MSEC)

typedef struct WorkerPool
{
	dsm_segment *segment;
	Run *run;
	int size;  /* workers registered so far */
	bool kept; /* its segment is pinned, to outlive a statement */
	bool terminated;
	const LockType *lock_in_use; /* its cleanup() has yet to be called */
	BackgroundWorkerHandle *handles[MAX_WORKERS];
} WorkerPool;

extern int EstimateFreeSlots(void);
extern void ReportTooFewSlots(int wanted, int available);
extern void LaunchPool(WorkerPool *pool, const char *library, bool in_sweep);
extern bool WorkerHasExited(const WorkerPool *pool, int worker);
extern bool StopIdlePool(const WorkerPool *pool, int64 timeout);
extern void TerminatePool(WorkerPool *pool);
extern void WaitForLatch(long milliseconds);

#endif /* SPINSTRESS_POOL_H */

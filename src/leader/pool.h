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

/* How long to wait for workers to exit.  Even so, a cancel is answered within a second. */
#define EXIT_PATIENCE (800 * NS_PER_MSEC)

typedef struct WorkerPool
{
	dsm_segment *segment;
	Run *run;
	int size;  /* workers registered so far */
	bool kept; /* its segment is pinned, to outlive a statement */
	bool dismissed;
	const LockType *lock_in_use; /* whatever it has obtained from the system is still ours */
	BackgroundWorkerHandle *handles[MAX_WORKERS];
} WorkerPool;

extern int EstimateFreeSlots(void);
extern void ReportTooFewSlots(int wanted, int available);
extern void LaunchPool(WorkerPool *pool, const char *library, bool in_sweep);
extern bool WorkerHasExited(const WorkerPool *pool, int worker);
extern bool RetirePool(const WorkerPool *pool, int64 patience);
extern void DismissPool(WorkerPool *pool);
extern void Nap(long milliseconds);

#endif /* SPINSTRESS_POOL_H */

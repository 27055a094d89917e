/*-------------------------------------------------------------------------
 *
 * current_pool.c
 *	  Creates, reuses and ends this backend's worker pool.
 *
 * A backend has at most one worker pool.  Its segment belongs to the current
 * statement's resource owner, so any error ends the pool, whether it comes during a
 * run or between two.  The pool outlives the statement only if KeepPool() is called.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "leader/failure.h"
#include "leader/memory.h"
#include "leader/current_pool.h"
#include "port/pages.h"
#include "worker/presets.h"

/* When a pool is replaced, a worker that takes longer than this to exit is reported as frozen. */
#define REPLACE_TIMEOUT (5 * NS_PER_SEC)

/* Holds the WorkerPool, which must outlive a failed query. */
static MemoryContext PoolContext = NULL;
static WorkerPool *MyPool = NULL;

/* Obtain any system resources that the lock needs for the run that has just been posted. */
void
CreateLockResource(WorkerPool *pool)
{
	LockSet set = RunLockSet(pool->run);

	pool->lock_in_use = LockTypeOf(&pool->run->request.strategy);
	if (pool->lock_in_use->create)
		pool->run->lock_resource = pool->lock_in_use->create(&set);
}

void
ReleaseLockResource(WorkerPool *pool)
{
	if (pool->lock_in_use && pool->lock_in_use->cleanup)
		pool->lock_in_use->cleanup();
	pool->lock_in_use = NULL;
}

/*
 * This callback ends the workers whenever we detach from the segment: after a result,
 * after an ERROR, or after a FATAL, which PG_TRY would not catch.
 *
 * It also removes the lock's semaphores, and must not remove those of another
 * session's run.  That cannot happen, because the server releases a statement's locks
 * only after detaching its segments.  So if a run is in progress, we still hold the
 * advisory lock of claim.c.
 */
static void
CleanUpPool(dsm_segment *segment, Datum arg)
{
	WorkerPool *pool = MyPool;

	MyPool = NULL;
	TerminatePool(pool);
	ReleaseLockResource(pool);
}

/* Create a pool with no workers.  Each run launches as many more as it needs. */
static void
CreatePool(RunLayout layout)
{
	WorkerPool *pool;

	CheckMemory("", layout);

	/* Remove what a crash may have left of earlier runs. */
	for (const Preset *preset = Presets; preset->name; preset++)
		if (preset->lock->cleanup)
			preset->lock->cleanup();

	if (PoolContext == NULL)
		PoolContext =
			AllocSetContextCreate(TopMemoryContext, "spinstress pool", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(PoolContext);

	pool = MemoryContextAllocZero(PoolContext, sizeof(WorkerPool));
	pool->segment = CreateSegment(layout);
	pool->run = dsm_segment_address(pool->segment);
	on_dsm_detach(pool->segment, CleanUpPool, 0);
	MyPool = pool;
}

/* Let the pool outlive this statement, for a client that makes one run in each. */
void
KeepPool(void)
{
	dsm_pin_mapping(MyPool->segment);
	MyPool->kept = true;
}

/* Undo KeepPool(), so that an error in this statement ends the pool. */
static void
UnpinPool(void)
{
	if (MyPool && MyPool->kept)
	{
		dsm_unpin_mapping(MyPool->segment);
		MyPool->kept = false;
	}
}

/* End the pool, if there is one.  Its runs are complete, so a frozen worker is no error now. */
void
EndPool(void)
{
	UnpinPool();
	if (MyPool == NULL)
		return;
	(void) StopIdlePool(MyPool, EXIT_TIMEOUT);
	dsm_detach(MyPool->segment);
}

/* Raise an error if the pool has ended for any reason but the idle timeout. */
void
CheckPool(WorkerPool *pool)
{
	Failure failure = RunFailure(pool->run, NULL);

	if (failure == FAILURE_NONE || failure == FAILURE_IDLE)
		return;
	TerminatePool(pool);
	CHECK_FOR_INTERRUPTS();
	ReportFailure(pool);
}

/*
 * Can this segment be reused for a run with this layout?  The pages of the locks stay
 * on the NUMA node where worker 1 first touched them.  So the locks must be at the
 * same offset, and on a machine with several nodes, worker 1 must be on the same CPU.
 */
static bool
SegmentSuits(const Run *run, const Request *request, RunLayout layout)
{
	return layout.workers == run->layout.workers && layout.histograms == run->layout.histograms &&
		   layout.end == run->layout.end &&
		   (CpuFor(&request->workload.cpus, 0) == CpuFor(&run->request.workload.cpus, 0) ||
			!HasSeveralNodes());
}

/* End a pool that is to be replaced.  A frozen worker is an error, since it keeps its slot. */
static void
DiscardPool(WorkerPool *pool)
{
	CheckPool(pool);
	if (!StopIdlePool(pool, REPLACE_TIMEOUT))
	{
		TerminatePool(pool);
		ReportNoProgress(pool);
	}
	dsm_detach(pool->segment);
}

/*
 * Return a worker pool for this run, which is the current one if possible.  A new
 * segment is at least as large as the old one, so that soon all runs of a sweep fit.
 */
WorkerPool *
GetPoolForRun(const Request *request, bool reuse_workers)
{
	RunLayout layout = LayOutRun(request, MyPool ? MyPool->run->layout : (RunLayout){0});

	UnpinPool();
	if (MyPool && (!reuse_workers || RunFailure(MyPool->run, NULL) ||
				   !SegmentSuits(MyPool->run, request, layout)))
		DiscardPool(MyPool);
	if (MyPool == NULL)
		CreatePool(layout);
	return MyPool;
}

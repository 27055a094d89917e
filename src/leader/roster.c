/*-------------------------------------------------------------------------
 *
 * roster.c
 *	  This backend's pool: when it is formed, kept, replaced and ended.
 *
 * A backend has at most one pool.  Its segment belongs to the current statement, so
 * any error ends the pool, during a run or between two.  Only KeepPool() lets it
 * outlive the statement.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "leader/failure.h"
#include "leader/memory.h"
#include "leader/roster.h"
#include "port/pages.h"
#include "worker/presets.h"

/* A worker that takes longer than this to make way for a new pool is taken for frozen. */
#define RELIEF_PATIENCE (5 * NS_PER_SEC)

/* Holds the WorkerPool, which must outlive a failed query. */
static MemoryContext PoolContext = NULL;
static WorkerPool *MyPool = NULL;

/* For the run that has just been posted. */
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
 * Runs however we come to leave the segment: after a result, an error, or a
 * FATAL that no PG_TRY would see.  The server releases a statement's locks only
 * after it has detached its segments, so if a run is under way we still hold the
 * claim, and cannot be removing the semaphores of some later run.
 */
static void
ForgetPool(dsm_segment *segment, Datum arg)
{
	WorkerPool *pool = MyPool;

	MyPool = NULL;
	DismissPool(pool);
	ReleaseLockResource(pool);
}

/* It has no workers yet.  Each run launches those that it lacks. */
static void
FormPool(RunLayout layout)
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
	on_dsm_detach(pool->segment, ForgetPool, 0);
	MyPool = pool;
}

/* Let the pool outlive this statement, for a client that makes one run in each. */
void
KeepPool(void)
{
	dsm_pin_mapping(MyPool->segment);
	MyPool->kept = true;
}

static void
TakePoolBack(void)
{
	if (MyPool && MyPool->kept)
	{
		dsm_unpin_mapping(MyPool->segment);
		MyPool->kept = false;
	}
}

/* End the pool, if there is one.  A worker that is frozen now spoils no result. */
void
EndPool(void)
{
	TakePoolBack();
	if (MyPool == NULL)
		return;
	(void) RetirePool(MyPool, EXIT_PATIENCE);
	dsm_detach(MyPool->segment);
}

/* Raise an error if the pool has ended, other than by idling. */
void
CheckPool(WorkerPool *pool)
{
	Failure failure = RunFailure(pool->run, NULL);

	if (failure == FAILURE_NONE || failure == FAILURE_IDLE)
		return;
	DismissPool(pool);
	CHECK_FOR_INTERRUPTS();
	ReportFailure(pool);
}

/*
 * Can a segment serve for a run with this layout?  The pages of its locks stay on the
 * NUMA node where worker 1 first touched them.  So they must keep their place, and if
 * there are several nodes, worker 1 its CPU.
 */
static bool
SegmentSuits(const Run *run, const Request *request, RunLayout layout)
{
	return layout.workers == run->layout.workers && layout.histograms == run->layout.histograms &&
		   layout.end == run->layout.end &&
		   (CpuFor(&request->workload.cpus, 0) == CpuFor(&run->request.workload.cpus, 0) ||
			!HasSeveralNodes());
}

static void
RelievePool(WorkerPool *pool)
{
	CheckPool(pool);
	if (!RetirePool(pool, RELIEF_PATIENCE))
	{
		DismissPool(pool);
		ReportNoProgress(pool);
	}
	dsm_detach(pool->segment);
}

/* A pool for this run.  A new one gets at least the room of the old, so that all runs soon fit. */
WorkerPool *
ProvidePool(const Request *request, bool same_crew)
{
	RunLayout layout = LayOutRun(request, MyPool ? MyPool->run->layout : (RunLayout){0});

	TakePoolBack();
	if (MyPool && (!same_crew || RunFailure(MyPool->run, NULL) ||
				   !SegmentSuits(MyPool->run, request, layout)))
		RelievePool(MyPool);
	if (MyPool == NULL)
		FormPool(layout);
	return MyPool;
}

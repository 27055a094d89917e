/*-------------------------------------------------------------------------
 *
 * roster.c
 *	  This backend's crew: when it is formed, kept, replaced and ended.
 *
 * A backend has at most one crew.  Its segment belongs to the current statement, so
 * any error ends the crew, during a run or between two.  Only KeepCrew() lets it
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

/* A worker that takes longer than this to make way for a new crew is taken for frozen. */
#define RELIEF_PATIENCE (5 * NS_PER_SEC)

/* Holds the Crew, which must outlive a failed query. */
static MemoryContext CrewContext = NULL;
static Crew *MyCrew = NULL;

/* For the run that has just been posted. */
void
CreateLockResource(Crew *crew)
{
	LockSet set = RunLockSet(crew->run);

	crew->lock_in_use = LockTypeOf(&crew->run->request.strategy);
	if (crew->lock_in_use->create)
		crew->run->lock_resource = crew->lock_in_use->create(&set);
}

void
ReleaseLockResource(Crew *crew)
{
	if (crew->lock_in_use && crew->lock_in_use->cleanup)
		crew->lock_in_use->cleanup();
	crew->lock_in_use = NULL;
}

/*
 * Runs however we come to leave the segment: after a result, an error, or a
 * FATAL that no PG_TRY would see.  The server releases a statement's locks only
 * after it has detached its segments, so if a run is under way we still hold the
 * claim, and cannot be removing the semaphores of some later run.
 */
static void
ForgetCrew(dsm_segment *segment, Datum arg)
{
	Crew *crew = MyCrew;

	MyCrew = NULL;
	DismissCrew(crew);
	ReleaseLockResource(crew);
}

/* It has no workers yet.  Each run launches those that it lacks. */
static void
FormCrew(RunLayout layout)
{
	Crew *crew;

	CheckMemory("", layout);

	/* Remove what a crash may have left of earlier runs. */
	for (const Preset *preset = Presets; preset->name; preset++)
		if (preset->lock->cleanup)
			preset->lock->cleanup();

	if (CrewContext == NULL)
		CrewContext =
			AllocSetContextCreate(TopMemoryContext, "spinstress crew", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(CrewContext);

	crew = MemoryContextAllocZero(CrewContext, sizeof(Crew));
	crew->segment = CreateSegment(layout);
	crew->run = dsm_segment_address(crew->segment);
	on_dsm_detach(crew->segment, ForgetCrew, 0);
	MyCrew = crew;
}

/* Let the crew outlive this statement, for a client that makes one run in each. */
void
KeepCrew(void)
{
	dsm_pin_mapping(MyCrew->segment);
	MyCrew->kept = true;
}

static void
TakeCrewBack(void)
{
	if (MyCrew && MyCrew->kept)
	{
		dsm_unpin_mapping(MyCrew->segment);
		MyCrew->kept = false;
	}
}

/* End the crew, if there is one.  A worker that is frozen now spoils no result. */
void
EndCrew(void)
{
	TakeCrewBack();
	if (MyCrew == NULL)
		return;
	(void) RetireCrew(MyCrew, EXIT_PATIENCE);
	dsm_detach(MyCrew->segment);
}

/* Raise an error if the crew has ended, other than by idling. */
void
CheckCrew(Crew *crew)
{
	Failure failure = RunFailure(crew->run, NULL);

	if (failure == FAILURE_NONE || failure == FAILURE_IDLE)
		return;
	DismissCrew(crew);
	CHECK_FOR_INTERRUPTS();
	ReportFailure(crew);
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
RelieveCrew(Crew *crew)
{
	CheckCrew(crew);
	if (!RetireCrew(crew, RELIEF_PATIENCE))
	{
		DismissCrew(crew);
		ReportNoProgress(crew);
	}
	dsm_detach(crew->segment);
}

/* A crew for this run.  A new one gets at least the room of the old, so that all runs soon fit. */
Crew *
ProvideCrew(const Request *request, bool same_crew)
{
	RunLayout layout = LayOutRun(request, MyCrew ? MyCrew->run->layout : (RunLayout){0});

	TakeCrewBack();
	if (MyCrew && (!same_crew || RunFailure(MyCrew->run, NULL) ||
				   !SegmentSuits(MyCrew->run, request, layout)))
		RelieveCrew(MyCrew);
	if (MyCrew == NULL)
		FormCrew(layout);
	return MyCrew;
}

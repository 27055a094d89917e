/*-------------------------------------------------------------------------
 *
 * crew.h
 *	  Launching the workers of a crew, and making sure that they exit.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CREW_H
#define SPINSTRESS_CREW_H

#include "postmaster/bgworker.h"

#include "shared/segment.h"

/* How long to wait for workers to exit.  Even so, a cancel is answered within a second. */
#define EXIT_PATIENCE (800 * NS_PER_MSEC)

typedef struct Crew
{
	dsm_segment *segment;
	Run *run;
	int size;  /* workers registered so far */
	bool kept; /* its segment is pinned, to outlive a statement */
	bool dismissed;
	const LockType *lock_in_use; /* whatever it has obtained from the system is still ours */
	BackgroundWorkerHandle *handles[MAX_WORKERS];
} Crew;

extern int EstimateFreeSlots(void);
extern void ReportTooFewSlots(int wanted, int available);
extern void LaunchCrew(Crew *crew, const char *library, bool in_sweep);
extern bool WorkerHasExited(const Crew *crew, int worker);
extern bool RetireCrew(const Crew *crew, int64 patience);
extern void DismissCrew(Crew *crew);
extern void Nap(long milliseconds);

#endif /* SPINSTRESS_CREW_H */

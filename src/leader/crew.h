/*-------------------------------------------------------------------------
 *
 * crew.h
 *	  Launching the workers of a run, and making sure that they exit.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CREW_H
#define SPINSTRESS_CREW_H

#include "postmaster/bgworker.h"

#include "shared/segment.h"

typedef struct Crew
{
	Run *run;
	int size; /* workers registered so far */
	bool dismissed;
	BackgroundWorkerHandle *handles[MAX_WORKERS];
} Crew;

extern int EstimateFreeSlots(void);
extern void ReportTooFewSlots(int wanted, int available);
extern void LaunchCrew(Crew *crew, dsm_handle handle, const char *library, bool in_sweep);
extern bool WorkerHasExited(const Crew *crew, int worker);
extern void AwaitCrewExit(const Crew *crew);
extern void DismissCrew(Crew *crew);
extern void Nap(long milliseconds);

#endif /* SPINSTRESS_CREW_H */

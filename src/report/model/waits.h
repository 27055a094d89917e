/*-------------------------------------------------------------------------
 *
 * waits.h
 *	  Decides whether pgbench's clients waited enough for locks that a change to those can
 *	  matter.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_WAITS_H
#define SPINSTRESS_MODEL_WAITS_H

#include "report/model/findings.h"
#include "report/model/record.h"

/* What is known of the waits of builds.  Spinning has no wait event, so it takes a trace. */
typedef enum BuildContention
{
	CONTENTION_POSSIBLE, /* they waited, or there are too few samples to tell */
	CONTENTION_AT_MOST_SPINNING,
	CONTENTION_NONE
} BuildContention;

extern List *ListWaits(const Json *source, LockKind kind);
extern bool WaitsAreNegligible(const Json *waits, bool surely);
extern bool AllWaitsAreNegligible(const Json *source, LockKind kind, bool surely);
extern List *ListChangedKinds(const Findings *findings);
extern bool HardlyWaits(const Findings *findings);
extern bool WaitsMuchFor(const Findings *findings, LockKind kind);
extern BuildContention ContentionOfBuilds(const Findings *findings);

#endif /* SPINSTRESS_MODEL_WAITS_H */

/*-------------------------------------------------------------------------
 *
 * roster.h
 *	  This backend's crew: when it is formed, kept, replaced and ended.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_ROSTER_H
#define SPINSTRESS_ROSTER_H

#include "leader/crew.h"

extern Crew *ProvideCrew(const Request *request, bool same_crew);
extern void CheckCrew(Crew *crew);
extern void CreateLockResource(Crew *crew);
extern void ReleaseLockResource(Crew *crew);
extern void KeepCrew(void);
extern void EndCrew(void);

#endif /* SPINSTRESS_ROSTER_H */

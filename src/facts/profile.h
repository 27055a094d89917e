/*-------------------------------------------------------------------------
 *
 * profile.h
 *	  Samples what every process of the server is waiting for.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_PROFILE_H
#define SPINSTRESS_PROFILE_H

#include "nodes/pg_list.h"

typedef struct WaitCount
{
	uint32 wait_event_info; /* 0 for a process that is running */
	int64 samples;
} WaitCount;

typedef struct Profile
{
	int64 sweeps;  /* scans of all processes */
	int64 samples; /* processes that were not idle in them */
	List *counts;  /* of WaitCount, the most frequent first */
} Profile;

extern Profile SampleWaits(int64 duration);

#endif /* SPINSTRESS_PROFILE_H */

/*-------------------------------------------------------------------------
 *
 * defaults.h
 *	  The workloads, worker counts and strategies of an experiment that names none.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_DEFAULTS_H
#define SPINSTRESS_DEFAULTS_H

#include "nodes/pg_list.h"

typedef struct StandardWorkload
{
	const char *name; /* in reports */
	const char *text;
} StandardWorkload;

extern const StandardWorkload StandardWorkloads[]; /* ends with a NULL name */

extern List *DefaultWorkerCounts(int cpus, int slots, bool few);
extern char *ServerStrategy(void);
extern List *DefaultStrategies(void);
extern List *DefaultCandidates(void);
extern List *DefaultServerStrategies(const List *kinds, bool search);

#endif /* SPINSTRESS_DEFAULTS_H */

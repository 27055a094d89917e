/*-------------------------------------------------------------------------
 *
 * builds.h
 *	  The builds that a record compares.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_BUILDS_H
#define SPINSTRESS_MODEL_BUILDS_H

#include "report/model/findings.h"
#include "report/model/record.h"

#define MAX_BUILDS 26

/* The first build and another.  Version 1.0 kept only their facts, and did not inspect them. */
typedef struct BuildPair
{
	const Json *json;
	char *first, *other;				 /* their labels */
	char *first_version, *other_version; /* NULL if unknown */
	bool inspected;
	bool same_binary;
	bool settings_differ;
	bool code_known; /* their machine code was compared */
	bool all_code;	 /* all of it, and not just the lock functions */
	List *settings;	 /* those that the other has and the first has not, as "name=value" */
	List *headers;	 /* the names of the headers that differ */
	List *functions; /* the names of the functions that differ, the most changed first */
} BuildPair;

extern bool ComparesBuilds(const Findings *findings);
extern List *ListBuilds(const Findings *findings);
extern List *ListBuildPairs(const Findings *findings);

#endif /* SPINSTRESS_MODEL_BUILDS_H */

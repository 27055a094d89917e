/*-------------------------------------------------------------------------
 *
 * machine.h
 *	  Facts about the machine and the server, for whoever reads the figures.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MACHINE_H
#define SPINSTRESS_MACHINE_H

#include "nodes/pg_list.h"

/* The fact "summary" ends in these words and a hash of the build. */
#define BUILD_HASH_PREFIX " build "
#define BUILD_HASH_DIGITS 6

typedef struct Fact
{
	const char *name;
	const char *value; /* NULL if it cannot be read */
} Fact;

/* machine.c */
extern List *AddFact(List *facts, const char *name, const char *value);
extern List *ListMachineFacts(const char *root);

/* build.c */
extern const char *FactOr(const List *facts, const char *name, const char *otherwise);
extern bool FlagsOptimise(const char *cflags);
extern bool IsOptimised(void);
extern List *ListAllFacts(void);
extern const char *MachineSummary(void);

#endif /* SPINSTRESS_MACHINE_H */

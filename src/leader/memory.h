/*-------------------------------------------------------------------------
 *
 * memory.h
 *	  Refuses a run that could make the kernel kill the server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MEMORY_H
#define SPINSTRESS_MEMORY_H

#include "shared/segment.h"

extern void CheckMemory(const char *root, RunLayout layout);

#endif /* SPINSTRESS_MEMORY_H */

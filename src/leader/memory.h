/*-------------------------------------------------------------------------
 *
 * memory.h
 *	  Refuses a run that needs so much memory that the kernel might kill the server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MEMORY_H
#define SPINSTRESS_MEMORY_H

#include "shared/segment.h"

extern void CheckMemory(const char *root, RunLayout layout);

#endif /* SPINSTRESS_MEMORY_H */

/*-------------------------------------------------------------------------
 *
 * memory.h
 *	  Refuses a run that could make the kernel kill the server.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MEMORY_H
#define SPINSTRESS_MEMORY_H

#include "shared/request.h"

extern void CheckMemory(const char *root, const Request *request);

#endif /* SPINSTRESS_MEMORY_H */

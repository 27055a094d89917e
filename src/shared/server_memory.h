/*-------------------------------------------------------------------------
 *
 * server_memory.h
 *	  The few bytes that we keep in main shared memory until the server stops.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SERVER_MEMORY_H
#define SPINSTRESS_SERVER_MEMORY_H

#include "port/atomics.h"

/* Starts as zeroes. */
typedef struct ServerMemory
{
	pg_atomic_uint32 exit_lock; /* see worker/exit.c */
	int tranche;				/* see locks/lwlock.c */
} ServerMemory;

extern ServerMemory *GetServerMemory(void);

#endif /* SPINSTRESS_SERVER_MEMORY_H */

/*-------------------------------------------------------------------------
 *
 * exit.h
 *	  Lets a worker exit without changing the server's spins_per_delay.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_EXIT_H
#define SPINSTRESS_EXIT_H

#include "port/atomics.h"

extern void RegisterExitCallbacks(pg_atomic_uint32 *exit_lock);

#endif /* SPINSTRESS_EXIT_H */

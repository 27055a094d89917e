/*-------------------------------------------------------------------------
 *
 * exit.h
 *	  Leaving without changing the server's spins_per_delay.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_EXIT_H
#define SPINSTRESS_EXIT_H

#include "port/atomics.h"

extern void ArrangeQuietExit(pg_atomic_uint32 *exit_turn);

#endif /* SPINSTRESS_EXIT_H */

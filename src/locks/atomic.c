/*-------------------------------------------------------------------------
 *
 * atomic.c
 *	  A control that uses one fetch-add and no lock, as a lower bound on a lock's cost.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/control.h"

const LockType MyLock = CONTROL(INCREMENT_FETCH_ADD);

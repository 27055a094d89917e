/*-------------------------------------------------------------------------
 *
 * cas_add.c
 *	  A control: the addition of atomic.c, by a compare-and-swap loop.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/control.h"

const LockType MyLock = CONTROL(INCREMENT_CAS);

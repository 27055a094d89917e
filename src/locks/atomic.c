/*-------------------------------------------------------------------------
 *
 * atomic.c
 *	  A control: one fetch-add, which is the least that any lock must pay.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/control.h"

const LockType MyLock = CONTROL(INCREMENT_FETCH_ADD);

/*-------------------------------------------------------------------------
 *
 * nolock.c
 *	  A control: an unguarded addition, to show that the check for lost updates works.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "locks/control.h"

const LockType MyLock = CONTROL(INCREMENT_PLAIN);

/*-------------------------------------------------------------------------
 *
 * compat.h
 *	  Everything that differs between server versions and builds.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_COMPAT_H
#define SPINSTRESS_COMPAT_H

#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/latch.h"
#include "storage/spin.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM < 140000
#error "spinstress needs PostgreSQL 14 or later"
#endif

/* Emulated spinlocks are the server's own semaphores: not ours to abuse. */
#if (PG_VERSION_NUM < 180000 && !defined(HAVE_SPINLOCKS)) || \
	defined(PG_HAVE_ATOMIC_U32_SIMULATION)
#error "spinstress needs a server built with native spinlocks and atomics"
#endif

/* PGDLLEXPORT, which means this only from version 16 on. */
#define ENTRY_POINT __attribute__((visibility("default")))

/* S_LOCK_FREE has no user left in the server, and may go. */
#ifdef S_LOCK_FREE
#define SLOCK_LOOKS_FREE(lock) S_LOCK_FREE(lock)
#else
#define SLOCK_LOOKS_FREE(lock) (*(lock) == 0)
#endif

/* The text that a macro call expands to, commas and all. */
#define EXPANSION_OF(...) EXPANSION_TEXT(__VA_ARGS__)
#define EXPANSION_TEXT(...) #__VA_ARGS__

/* The class of a wait event.  The server's name for this mask comes and goes. */
static inline uint32
WaitClass(uint32 wait_event_info)
{
	return wait_event_info & 0xFF000000U;
}

/* From libpq/libpq.h, which needs the Kerberos and OpenSSL headers to compile. */
extern bool pq_check_connection(void);

/* Has the client closed its connection?  False where there is no telling. */
static inline bool
ClientIsGone(void)
{
#if PG_VERSION_NUM >= 150000
	if (!WaitEventSetCanReportClosed())
		return false;
#endif
	return MyProcPort != NULL && !pq_check_connection();
}

#endif /* SPINSTRESS_COMPAT_H */

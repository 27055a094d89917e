/*-------------------------------------------------------------------------
 *
 * compat.h
 *	  Everything that differs between server versions and builds.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_COMPAT_H
#define SPINSTRESS_COMPAT_H

#include "catalog/pg_proc_d.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "port/atomics.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "storage/spin.h"
#include "utils/acl.h"
#include "utils/guc.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM < 140000
#error "spinstress needs PostgreSQL 14 or later"
#endif

/* Emulated spinlocks use the server's own semaphores, which we must not contend for. */
#if (PG_VERSION_NUM < 180000 && !defined(HAVE_SPINLOCKS)) || defined(PG_HAVE_ATOMIC_U32_SIMULATION)
#error "spinstress needs a server built with native spinlocks and atomics"
#endif

/* Newer servers have only the shorter name. */
#ifndef pg_always_inline
#define pg_always_inline pg_attribute_always_inline
#endif

/* From version 17 on, the server has these.  The outer loop runs once, to declare the variable. */
#ifndef foreach_ptr
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define foreach_item(type, star, var, list, nth) \
	for (type star var = 0, *var##_first = (void *) ""; var##_first; var##_first = NULL) \
		for (ForEachState var##__state = {list, 0}; \
			 var##__state.i < list_length(var##__state.l) && \
			 (var = nth(var##__state.l, var##__state.i), true); \
			 var##__state.i++)
#define foreach_ptr(type, var, list) foreach_item(type, *, var, list, list_nth)
#define foreach_int(var, list) foreach_item(int, , var, list, list_nth_int)
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

/* This is the same as PGDLLEXPORT from version 16 on.  Before that, PGDLLEXPORT is empty. */
#define ENTRY_POINT __attribute__((visibility("default")))

/*
 * Only SpinLockInit(), SpinLockAcquire() and SpinLockRelease() are public.  A
 * server whose spinlocks are built on C11 atomics lacks the macros below.  The
 * locks that use them are then unavailable, and the stand-ins are never reached.
 */
#if defined(TAS) && defined(TAS_SPIN) && defined(S_UNLOCK)
#define HAVE_SERVER_TAS 1
#define SERVER_TAS(lock) TAS(lock)
#define SERVER_TAS_SPIN(lock) TAS_SPIN(lock)
#define SERVER_UNLOCK(lock) S_UNLOCK(lock)
#else
#define HAVE_SERVER_TAS 0
#define SERVER_TAS(lock) ((void) (lock), 0)
#define SERVER_TAS_SPIN(lock) ((void) (lock), 0)
#define SERVER_UNLOCK(lock) ((void) (lock))
#endif

#if !HAVE_SERVER_TAS
#define SERVER_LOOKS_FREE(lock) ((void) (lock), true)
#elif defined(S_LOCK_FREE)
#define SERVER_LOOKS_FREE(lock) S_LOCK_FREE(lock)
#else
#define SERVER_LOOKS_FREE(lock) (*(lock) == 0)
#endif

/* The delay instruction that the server has chosen for this CPU. */
#if defined(SPIN_DELAY)
#define SERVER_SPIN_DELAY() SPIN_DELAY()
#elif defined(pg_spin_delay)
#define SERVER_SPIN_DELAY() pg_spin_delay()
#else
#define SERVER_SPIN_DELAY() pg_compiler_barrier()
#endif

static inline int
NewTranche(const char *name)
{
#if PG_VERSION_NUM >= 190000
	return LWLockNewTrancheId(name);
#else
	return LWLockNewTrancheId();
#endif
}

/* Return the running server's version, whose minor number may differ from PG_VERSION_NUM's. */
static inline int
ServerVersion(void)
{
	return (int) strtol(GetConfigOption("server_version_num", false, false), NULL, 10);
}

/* May the current role call this function? */
static inline bool
MayExecute(Oid function)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#else
	return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

/* The text that a macro call expands to, commas and all. */
#define EXPANSION_OF(...) EXPANSION_TEXT(__VA_ARGS__)
#define EXPANSION_TEXT(...) #__VA_ARGS__

/* Do the contents of a buffer have a lock of their own kind, in place of an LWLock? */
#define BUFFERS_HAVE_OWN_LOCKS (PG_VERSION_NUM >= 190000)

/* The name of a relation's file. */
#if PG_VERSION_NUM >= 160000
#define TablespaceOf(locator) ((locator).spcOid)
#define FileNumberOf(locator) ((locator).relNumber)
#define BufferTagFile(tag) BufTagGetRelFileLocator(tag)
#else
#define RelFileLocator RelFileNode
#define TablespaceOf(locator) ((locator).spcNode)
#define FileNumberOf(locator) ((locator).relNode)
#define BufferTagFile(tag) ((tag)->rnode)
#endif

/* Do we hold a heavyweight lock in exactly this mode? */
#if PG_VERSION_NUM >= 170000
#define HoldsLockInMode(tag, mode) LockHeldByMe(tag, mode, false)
#else
#define HoldsLockInMode(tag, mode) LockHeldByMe(tag, mode)
#endif

/* Is a sleep on a spinlock a wait event? */
#define SERVER_REPORTS_SPIN_DELAY (PG_VERSION_NUM >= 160000)

/* Return the class of a wait event.  The server's name for this mask comes and goes. */
static inline uint32
WaitClass(uint32 wait_event_info)
{
	return wait_event_info & 0xFF000000U;
}

/* Tells the PGPROC of a client's backend from that of a background worker. */
#if PG_VERSION_NUM >= 190000
#define ServesClient(proc) ((proc)->backendType == B_BACKEND)
#elif PG_VERSION_NUM >= 180000
#define ServesClient(proc) ((proc)->isRegularBackend)
#else
#define ServesClient(proc) (!(proc)->isBackgroundWorker)
#endif

/* From libpq/libpq.h, which needs the Kerberos and OpenSSL headers to compile. */
extern bool pq_check_connection(void);

/* Has the client closed its connection?  Returns false if this system cannot tell. */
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

/*-------------------------------------------------------------------------
 *
 * list.h
 *	  Every strategy.
 *
 * An entry has a name, its lock's file, the options that the name presets, a few words
 * for the reader of a report, and a description.
 *
 * There is no include guard, because worker/presets.c reads it twice.
 *
 *-------------------------------------------------------------------------
 */
STRATEGY("postgres", postgres, "", "the server's spinlock",
		 "The server's TAS, TAS_SPIN and perform_spin_delay, in a loop that counts")
STRATEGY("s_lock", s_lock, "", "the server's own spinlock code",
		 "The server's SpinLockAcquire and SpinLockRelease as they are")
STRATEGY("ttas", ttas, "", "test-and-set that reads first while waiting",
		 "Test and set, reading the lock first while waiting")
STRATEGY("tas", ttas, "test=never", "test-and-set that never reads first",
		 "Test and set, never reading the lock first, as in PostgreSQL 8.1")
STRATEGY("ttas_always", ttas, "test=always", "test-and-set that always reads first",
		 "Test and set, always reading the lock first")
STRATEGY("none", ttas, "delay=none", "spins with no delay instruction", "No delay between attempts")
STRATEGY("pause", ttas, "delay=pause", "spins with PAUSE",
		 "The x86 PAUSE instruction between attempts")
STRATEGY("isb", ttas, "delay=isb", "spins with ISB", "The ARM64 ISB instruction between attempts")
STRATEGY("sb", ttas, "delay=sb", "spins with SB", "The ARM64 SB instruction between attempts")
STRATEGY("arm_yield", ttas, "delay=arm_yield", "spins with YIELD",
		 "The ARM64 YIELD instruction between attempts")
STRATEGY("wfe", ttas, "delay=wfe", "waits with WFE",
		 "The ARM64 WFE instruction, until the lock is written")
STRATEGY("backoff", ttas, "count=128 backoff=1024 spins=32", "spins with exponential backoff",
		 "A delay that grows exponentially, with random jitter")
STRATEGY("yield", ttas, "spins=1 park=yield", "yields the CPU after each attempt",
		 "sched_yield() after every failed attempt")
STRATEGY("sleep", ttas, "spins=1", "sleeps after each attempt",
		 "A growing sleep after every failed attempt")
STRATEGY("pg80", ttas, "test=always spins=100 first_sleep=10ms", "PostgreSQL 8.0's spinlock",
		 "PostgreSQL 8.0 on x86-64")
STRATEGY("futex", futex, "", "spins, then sleeps until woken",
		 "Spin, then wait in the kernel until woken")
STRATEGY("pthread", pthread, "", "the C library's mutex", "The C library's process-shared mutex")
STRATEGY("sysv", sysv, "", "a System V semaphore", "A System V semaphore")
STRATEGY("lwlock", lwlock, "", "the server's LWLock", "The server's LWLock")
STRATEGY("lwlock_adaptive", lwlock, "spins=56 count=300ns adapt=on",
		 "an LWLock that spins while that succeeds",
		 "An LWLock whose waiter spins before it sleeps, but less where that has lately failed")
STRATEGY("ticket", ticket, "", "a ticket lock",
		 "A ticket lock: first come, first served, and all waiters poll one word")
STRATEGY("mcs", mcs, "", "a queue lock",
		 "An MCS queue lock: first come, first served, and each waiter polls its own word")
STRATEGY("atomic", atomic, "", "no lock, just a fetch-add",
		 "Control: one atomic fetch-add and no lock")
STRATEGY("nolock", nolock, "", "no lock at all", "Control: no lock at all, which loses updates")
STRATEGY("cas", cas, "", "compare-and-swap spinlock",
		 "Compare and swap, reading the lock first while waiting")
STRATEGY("rw_cas", rw_cas, "", "read-write spinlock, readers enter by CAS",
		 "A reader-writer spinlock whose readers enter by a compare-and-swap loop")
STRATEGY("rw_add", rw_add, "", "read-write spinlock, readers enter by fetch-add",
		 "A reader-writer spinlock whose readers enter by a fetch-add")
STRATEGY("rwlock", rwlock, "", "the C library's read-write lock",
		 "The C library's process-shared reader-writer lock")
STRATEGY("handoff", handoff, "", "sleeps until woken, hands over to long waiters",
		 "Spin, sleep until woken, and hand the lock to a waiter that has waited too long")
STRATEGY("cas_add", cas_add, "", "no lock, just a CAS loop",
		 "Control: one compare-and-swap loop and no lock")

/* "spinstress report --lock" builds a copy with a second list like this one. */
#ifdef USER_LOCKS
#include "user/list.h"
#endif

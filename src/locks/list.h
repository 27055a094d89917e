/*-------------------------------------------------------------------------
 *
 * list.h
 *	  Every strategy: its name, its lock, the options that it presets, and what it is.
 *
 * There is no include guard, because lock.h and strategy.c each read it their way.
 *
 *-------------------------------------------------------------------------
 */
STRATEGY("postgres", PostgresLock, "", "The server's TAS, TAS_SPIN and perform_spin_delay, in a loop that counts")
STRATEGY("s_lock", ServerLock, "", "The server's S_LOCK as it is")
STRATEGY("ttas", SpinLock, "", "Test and set, reading the lock first while waiting")
STRATEGY("tas", SpinLock, "test=never", "Test and set, never reading the lock first, as in PostgreSQL 8.1")
STRATEGY("ttas_always", SpinLock, "test=always", "Test and set, always reading the lock first")
STRATEGY("none", SpinLock, "delay=none", "No delay between tries")
STRATEGY("pause", SpinLock, "delay=pause", "The x86 PAUSE instruction between tries")
STRATEGY("isb", SpinLock, "delay=isb", "The ARM64 ISB instruction between tries")
STRATEGY("sb", SpinLock, "delay=sb", "The ARM64 SB instruction between tries")
STRATEGY("arm_yield", SpinLock, "delay=arm_yield", "The ARM64 YIELD instruction between tries")
STRATEGY("wfe", SpinLock, "delay=wfe", "The ARM64 WFE instruction, until the lock is written")
STRATEGY("backoff", SpinLock, "count=128 backoff=1024 spins=32", "A delay that grows exponentially, with random jitter")
STRATEGY("yield", SpinLock, "spins=1 park=yield", "sched_yield() after every failed try")
STRATEGY("sleep", SpinLock, "spins=1", "A growing sleep after every failed try")
STRATEGY("pg80", SpinLock, "test=always spins=100 first_sleep=10ms", "PostgreSQL 8.0 on x86-64")
STRATEGY("futex", FutexLock, "", "Spin, then wait in the kernel until woken")
STRATEGY("pthread", PthreadLock, "", "The C library's process-shared mutex")
STRATEGY("sysv", SysvLock, "", "A System V semaphore")
STRATEGY("lwlock", LightweightLock, "", "The server's LWLock, in exclusive mode")
STRATEGY("ticket", TicketLock, "", "First come, first served, all waiters watching one word")
STRATEGY("mcs", McsLock, "", "First come, first served, each waiter watching its own word")
STRATEGY("atomic", AtomicControl, "", "Control: one atomic fetch-add and no lock")
STRATEGY("nolock", NoLockControl, "", "Control: no lock at all, which loses updates")

/*-------------------------------------------------------------------------
 *
 * page_locks.c
 *	  Counts the locks on the contents of buffers, where those are not LWLocks.
 *
 * From version 19 on, such a lock is a part of the buffer's state, and the functions that take it
 * are static.  So we replace the exported functions around them.  That leaves out the locks that
 * the buffer manager takes for itself, to write a page out or to hand over a new one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/buf_internals.h"

#include "profile/sites.h"
#include "swap/code.h"

#if BUFFERS_HAVE_OWN_LOCKS

static void (*OriginalLock)(Buffer buffer, BufferLockMode mode);
static bool (*OriginalTry)(Buffer buffer);
static void (*OriginalLockForCleanup)(Buffer buffer);
static bool (*OriginalTryForCleanup)(Buffer buffer);
static void (*OriginalUnlock)(Buffer buffer);
static void (*OriginalUnlockAndUnpin)(Buffer buffer);

/* The functions for cleanup call the others, unless those are inlined.  This tells which it was. */
static uint64 Acquisitions;

static pg_always_inline void
CountPage(Buffer buffer, Access access, const void *caller)
{
	if (BufferIsLocal(buffer))
		return;
	Acquisitions++;
	CountHold((SiteKey){caller, PAGE_TRANCHE, access}, GetBufferDescriptor(buffer - 1));
}

static pg_always_inline void
NotePageRelease(Buffer buffer)
{
	if (!BufferIsLocal(buffer))
		NoteRelease(GetBufferDescriptor(buffer - 1));
}

static void
CountedLock(Buffer buffer, BufferLockMode mode)
{
	OriginalLock(buffer, mode);
	CountPage(buffer, mode == BUFFER_LOCK_SHARE ? ACCESS_SHARED : ACCESS_EXCLUSIVE,
			  __builtin_return_address(0));
}

static bool
CountedTry(Buffer buffer)
{
	bool acquired = OriginalTry(buffer);

	if (acquired)
		CountPage(buffer, ACCESS_TRIED, __builtin_return_address(0));
	return acquired;
}

static void
CountedLockForCleanup(Buffer buffer)
{
	uint64 before = Acquisitions;

	OriginalLockForCleanup(buffer);
	if (Acquisitions == before)
		CountPage(buffer, ACCESS_EXCLUSIVE, __builtin_return_address(0));
}

static bool
CountedTryForCleanup(Buffer buffer)
{
	uint64 before = Acquisitions;
	bool acquired = OriginalTryForCleanup(buffer);

	if (acquired && Acquisitions == before)
		CountPage(buffer, ACCESS_TRIED, __builtin_return_address(0));
	return acquired;
}

static void
CountedUnlock(Buffer buffer)
{
	NotePageRelease(buffer);
	OriginalUnlock(buffer);
}

static void
CountedUnlockAndUnpin(Buffer buffer)
{
	NotePageRelease(buffer);
	OriginalUnlockAndUnpin(buffer);
}

/* Call this in the postmaster.  Returns the reason for any failure. */
const char *
CountPageLocks(void)
{
	/* No hold may begin unless its end will be seen, so the acquisitions come last. */
	const Redirection functions[] = {
		{UnlockBuffer, CountedUnlock, &OriginalUnlock},
		{UnlockReleaseBuffer, CountedUnlockAndUnpin, &OriginalUnlockAndUnpin},
		{LockBufferInternal, CountedLock, &OriginalLock},
		{ConditionalLockBuffer, CountedTry, &OriginalTry},
		{LockBufferForCleanup, CountedLockForCleanup, &OriginalLockForCleanup},
		{ConditionalLockBufferForCleanup, CountedTryForCleanup, &OriginalTryForCleanup}};

	return RedirectAll(functions, lengthof(functions));
}

#else

const char *
CountPageLocks(void)
{
	return NULL;
}

#endif

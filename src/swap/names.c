/*-------------------------------------------------------------------------
 *
 * names.c
 *	  Names an LWLock, or the function that has called a lock function.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <dlfcn.h>
#ifdef HAVE_EXECINFO_H
#include <execinfo.h>
#endif

#include "miscadmin.h"
#include "storage/lwlock.h"
#include "utils/wait_event.h"

#include "swap/code.h"

#define MAX_FRAMES 16

/* Return a tranche's wait event.  Some numbers are not in use, and have none. */
const char *
TrancheName(int tranche)
{
	const char *name = GetLWLockIdentifier(PG_WAIT_LWLOCK, tranche);

	return name ? name : "other locks";
}

/*
 * Name the caller with this return address, given any name that it has passed to s_lock().  From
 * version 19 on, that is not the real caller's.  dladdr() knows only exported functions, so for
 * any other we give a path and an offset, for the command to look up.
 */
void
NameCaller(char name[MAXPGPATH], const void *address, const char *func)
{
	Dl_info info;
	Dl_info server;

	if (address && func && strcmp(func, "SpinLockAcquire") != 0)
		strlcpy(name, func, MAXPGPATH);
	else if (address == NULL || dladdr(address, &info) == 0 || dladdr(my_exec_path, &server) == 0)
		strlcpy(name, "other functions", MAXPGPATH);
	else if (info.dli_sname)
		strlcpy(name, info.dli_sname, MAXPGPATH);
	else
		snprintf(name, MAXPGPATH, "%s+0x%zx",
				 info.dli_fbase == server.dli_fbase ? my_exec_path : info.dli_fname,
				 (size_t) ((const char *) address - (const char *) info.dli_fbase));
}

/*
 * In a stripped file the command will find no name for an offset.  So add to such a
 * caller the nearest exported function that is on the stack below it.
 */
void
AddExportedCaller(char name[MAXPGPATH], const void *address)
{
#ifdef HAVE_BACKTRACE_SYMBOLS
	void *frames[MAX_FRAMES];
	int count = strstr(name, "+0x") ? backtrace(frames, MAX_FRAMES) : 0;
	bool below = false;
	Dl_info info;

	for (int i = 0; i < count; below |= frames[i++] == address)
		if (below && dladdr(frames[i], &info) != 0 && info.dli_sname)
		{
			strlcat(name, " under ", MAXPGPATH);
			strlcat(name, info.dli_sname, MAXPGPATH);
			return;
		}
#endif
}

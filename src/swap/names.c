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

/* Return the name of a tranche's wait event.  Some numbers are not in use, and have none. */
const char *
TrancheName(int tranche)
{
	const char *name = GetLWLockIdentifier(PG_WAIT_LWLOCK, tranche);

	return name ? name : "other locks";
}

/*
 * Name the function that contains this return address.  "func" is the name that it has passed to
 * s_lock(), if any.  From version 19 on that is always "SpinLockAcquire", which is of no use.
 *
 * dladdr() knows only exported functions.  For any other we give a path and an offset, which the
 * command looks up.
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
 * The command cannot look up an offset in a stripped file.  So if the name is such an offset,
 * append to it the nearest exported function among its callers on the stack.
 */
void
AddExportedCaller(char name[MAXPGPATH], const void *address)
{
#ifdef HAVE_BACKTRACE_SYMBOLS
	void *frames[MAX_FRAMES];
	int count;
	int own_frame = 0;
	Dl_info info;

	if (strstr(name, "+0x") == NULL)
		return;

	count = backtrace(frames, MAX_FRAMES);
	while (own_frame < count && frames[own_frame] != address)
		own_frame++;

	for (int i = own_frame + 1; i < count; i++)
		if (dladdr(frames[i], &info) != 0 && info.dli_sname)
		{
			strlcat(name, " under ", MAXPGPATH);
			strlcat(name, info.dli_sname, MAXPGPATH);
			return;
		}
#endif
}

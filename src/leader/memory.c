/*-------------------------------------------------------------------------
 *
 * memory.c
 *	  Refuses a run that needs so much memory that the kernel might kill the server.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "facts/cgroup.h"
#include "leader/memory.h"
#include "port/pages.h"
#include "port/sysfile.h"

#define KB 1024.0
#define MB (KB * KB)

/* A worker's private pages and the kernel's memory for it come to less than this. */
#define WORKER_PAGES 256

static void
Refuse(double needed, const char *share, double of, const char *what)
{
	ereport(ERROR,
			errcode(ERRCODE_OUT_OF_MEMORY),
			errmsg("this run needs %.0f MB, more than %s of the %.0f MB %s",
				   ceil(needed / MB), share, Max(of, 0) / MB, what),
			errhint("Ask for fewer locks, cachelines or workers."));
}

/*
 * Raise an error if a run with this layout needs too much memory.  The server's other
 * processes need memory too, and its shared buffers may not all have been touched yet,
 * so a run may take only half of what is left.
 */
void
CheckMemory(const char *root, RunLayout layout)
{
	double page = (double) PageSize();
	double segment = (double) layout.end;
	double page_tables = segment / page * sizeof(void *) * layout.workers;
	double shared = segment + page_tables;
	double needed = shared + layout.workers * WORKER_PAGES * page;
	double installed = (double) sysconf(_SC_PHYS_PAGES) * page;
	const char *meminfo = ReadSystemFile(root, "/proc/meminfo");
	double available = KB * NumberIn(FindField(meminfo, "MemAvailable"));
	double allowed = CgroupMemoryLeft(root);

	/* An unknown amount is NaN, for which every comparison is false. */
	if (needed > allowed / 2 && !(available < allowed))
		Refuse(needed, "half", allowed, "that the server's cgroup has left");
	if (needed > available / 2)
		Refuse(needed, "half", available, "that the machine has free");
	if (installed > 0 && shared > installed / 8)
		Refuse(shared, "an eighth", installed, "that the machine has");
}

/*-------------------------------------------------------------------------
 *
 * pages.c
 *	  Pages of memory: touching them, placing them, and faulting on purpose.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/mman.h>
#ifdef __linux__
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#endif

#include "port/pages.h"

/* We release this many pages with one system call, so that it costs little per page. */
#define FRESH_PAGES 64

/*
 * Take the page faults of shared memory now.  Reading would not do, because a
 * mapped file faults again at the first write.  Adding zero is a write that
 * cannot undo another process's.
 */
void
TouchPages(void *start, size_t size)
{
	size_t page = PageSize();
	char *end = (char *) start + size;

	for (char *byte = start; byte < end; byte += page - (uintptr_t) byte % page)
	{
		char zero = 0;

		/* Hide the value, or the compiler may turn the addition into a load. */
		__asm__ __volatile__("" : "+r"(zero));
		__atomic_fetch_add(byte, zero, __ATOMIC_RELAXED);
	}
}

bool
HasSeveralNodes(void)
{
	return access("/sys/devices/system/node/node1", F_OK) == 0;
}

/*
 * Move pages that we have touched to our own NUMA node.  Being first to touch
 * them is not enough: the server allocates a POSIX segment as it creates it,
 * on the leader's node.  Where the kernel refuses, they stay there.
 */
void
MovePagesHere(void *start, size_t size)
{
#ifdef __linux__
	unsigned int node;

	if (!HasSeveralNodes() || syscall(SYS_getcpu, NULL, &node, NULL) != 0)
		return;

	for (char *page = start; page < (char *) start + size; page += PageSize())
	{
		int status;

		if (syscall(SYS_move_pages, 0, 1UL, &page, &node, &status, MPOL_MF_MOVE) < 0)
			return;
	}
#endif
}

/* Can we force page faults?  Only Linux promises that MADV_DONTNEED discards a page. */
bool
CanFaultOnPurpose(void)
{
#ifdef __linux__
	return true;
#else
	return false;
#endif
}

FreshPages
MapFreshPages(void)
{
	size_t size = FRESH_PAGES * PageSize();
	char *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (base == MAP_FAILED)
		ereport(ERROR,
				errcode(ERRCODE_OUT_OF_MEMORY),
				errmsg("could not map pages for fault_every: %m"));

#ifdef MADV_NOHUGEPAGE
	/* With a huge page, one fault would serve for all. */
	(void) madvise(base, size, MADV_NOHUGEPAGE);
#endif
	return (FreshPages){.base = base};
}

/* Unmap the pages.  This does nothing if the struct is zeroed. */
void
UnmapFreshPages(FreshPages *pages)
{
	if (pages->base)
		(void) munmap(pages->base, FRESH_PAGES * PageSize());
}

volatile char *
NextFreshPage(FreshPages *pages)
{
	size_t page = PageSize();

	if (pages->used == FRESH_PAGES)
	{
		(void) madvise(pages->base, FRESH_PAGES * page, MADV_DONTNEED);
		pages->used = 0;
	}
	return pages->base + pages->used++ * page;
}

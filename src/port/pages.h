/*-------------------------------------------------------------------------
 *
 * pages.h
 *	  Pages of memory: touching them, placing them, and faulting on purpose.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_PAGES_H
#define SPINSTRESS_PAGES_H

#include <unistd.h>

static inline size_t
PageSize(void)
{
	return (size_t) sysconf(_SC_PAGESIZE);
}

/* A supply of private pages, each of which faults when it is written. */
typedef struct FreshPages
{
	char *base;
	int used;
} FreshPages;

extern void TouchPages(void *start, size_t size);
extern bool HasSeveralNodes(void);
extern void MovePagesHere(void *start, size_t size);
extern bool CanFaultOnPurpose(void);
extern FreshPages MapFreshPages(void);
extern void UnmapFreshPages(FreshPages *pages);
extern volatile char *NextFreshPage(FreshPages *pages);

#endif /* SPINSTRESS_PAGES_H */

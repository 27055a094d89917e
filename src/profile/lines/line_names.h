/*-------------------------------------------------------------------------
 *
 * line_names.h
 *	  Tells which structure a cache line is in.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LINE_NAMES_H
#define SPINSTRESS_LINE_NAMES_H

#include "profile/lines/write_log.h"

#define NO_NUMBER (-1)

/* The kind and the name stand for a structure.  Lockstat/Lines.pm puts them into words. */
typedef struct Location
{
	const char *kind;
	const char *name;
	int64 number; /* of the page, the partition or the PGPROC */
	int64 offset; /* of the line, in the structure or in that part of it */
} Location;

extern void RecordNamedSegments(void);
extern List *ListAllocations(void);
extern Location LocateLine(const MemoryAccess *write, const List *allocations);

#endif /* SPINSTRESS_LINE_NAMES_H */

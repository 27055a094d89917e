/*-------------------------------------------------------------------------
 *
 * mappings.h
 *	  Reads this process's list of memory mappings.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MAPPINGS_H
#define SPINSTRESS_MAPPINGS_H

typedef struct Mapping
{
	uintptr_t start, end;
	uint64 file;   /* the same in every process that shares the memory; 0 if that is private */
	uint64 offset; /* of "start" in that file */
	bool writable;
} Mapping;

static inline bool
MappingContains(const Mapping *mapping, uintptr_t address)
{
	return address >= mapping->start && address < mapping->end;
}

extern Mapping ReadMapping(uintptr_t address);
extern int ReadSharedMappings(Mapping *mappings, int most);

#endif /* SPINSTRESS_MAPPINGS_H */

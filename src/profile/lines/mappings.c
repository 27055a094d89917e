/*-------------------------------------------------------------------------
 *
 * mappings.c
 *	  Reads this process's list of memory mappings.
 *
 * This may run in a critical section, so it uses neither palloc() nor AllocateFile().
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "profile/lines/mappings.h"

#define LIST_OF_MAPPINGS "/proc/self/maps"

/* Parse a line of the list, such as "7f00-7f80 rw-s 00000000 00:1a 52 /dev/shm/name". */
static Mapping
ParseMapping(char *line)
{
	Mapping mapping = {0};
	bool shared;

	mapping.start = strtoull(line, &line, 16);
	mapping.end = strtoull(line + 1, &line, 16);

	/* A space and four letters of permissions follow, of which the last is "p" if it is private. */
	mapping.writable = line[2] == 'w';
	shared = line[4] != 'p';
	mapping.offset = strtoull(line + 5, &line, 16);

	/* The device's major and minor number and the inode identify the file. */
	if (shared)
		for (int field = 0; field < 3; field++)
			mapping.file = hash_combine64(mapping.file, strtoull(line + 1, &line, 16));
	return mapping;
}

/* Read the next mapping of an open list.  After the last one, close the list and return false. */
static bool
NextMapping(FILE *list, Mapping *mapping)
{
	char *line = NULL;
	size_t size = 0;
	bool found = getline(&line, &size, list) > 0;

	if (found)
		*mapping = ParseMapping(line);
	else
		fclose(list);
	free(line);
	return found;
}

/* Return the mapping that contains an address.  It is all zeroes if there is none. */
Mapping
ReadMapping(uintptr_t address)
{
	FILE *list = fopen(LIST_OF_MAPPINGS, "r");
	Mapping found = {0};
	Mapping mapping;

	while (list && NextMapping(list, &mapping))
		if (MappingContains(&mapping, address))
			found = mapping;
	return found;
}

/* Fill an array with the mappings that are shared and writable, and return their number. */
int
ReadSharedMappings(Mapping *mappings, int most)
{
	FILE *list = fopen(LIST_OF_MAPPINGS, "r");
	Mapping mapping;
	int count = 0;

	while (list && NextMapping(list, &mapping))
		if (mapping.file != 0 && mapping.writable && count < most)
			mappings[count++] = mapping;
	return count;
}

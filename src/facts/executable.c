/*-------------------------------------------------------------------------
 *
 * executable.c
 *	  A checksum of the server's executable that does not depend on where it is installed.
 *
 * A patch to s_lock.c shows in no header and no version number, so we tell builds
 * apart by a checksum of the whole executable.
 *
 * But some executables change when they are installed.  Conda builds a server for a
 * very long placeholder directory.  When it installs the server, it replaces the
 * placeholder in every string of the executable, and pads the string to its old
 * length with zero bytes.  The command does the same to its private copy of such a
 * server.  So we count a padded string that contains a path as if it were all zeroes.
 * Other executables have no such strings, and every byte of them counts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/stat.h>

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "facts/executable.h"

/* The alignment of strings accounts for fewer zero bytes than this. */
#define MIN_PADDING 64

/* Even the shortest installed path, such as "/x/bin", has this many slashes. */
#define MIN_SLASHES 2

/*
 * Read the server's executable, or return NULL.  On Linux this is the one that is
 * running, even if another has been installed in its place.
 */
static unsigned char *
ReadExecutable(size_t *size)
{
	FILE *file = AllocateFile("/proc/self/exe", PG_BINARY_R);
	unsigned char *bytes = NULL;
	struct stat status;

	if (file == NULL)
		file = AllocateFile(my_exec_path, PG_BINARY_R);
	if (file == NULL)
		return NULL;

	if (fstat(fileno(file), &status) == 0)
	{
		bytes = palloc_extended(status.st_size, MCXT_ALLOC_HUGE);
		*size = fread(bytes, 1, status.st_size, file);
	}
	FreeFile(file);
	return bytes;
}

/* Zero the text that ends at this offset, if it contains a path.  Returns whether it did. */
static bool
ErasePathBefore(unsigned char *bytes, size_t end)
{
	size_t start = end;
	int slashes = 0;

	while (start > 0 && bytes[start - 1] >= ' ')
	{
		start--;
		if (bytes[start] == '/')
			slashes++;
	}

	if (slashes < MIN_SLASHES)
		return false;
	memset(bytes + start, 0, end - start);
	return true;
}

/* Zero every padded string that contains a path.  Returns whether there were any. */
static bool
ErasePaddedPaths(unsigned char *bytes, size_t size)
{
	size_t zeroes = 0;
	bool found = false;

	for (size_t i = 0; i < size; i++)
	{
		zeroes = bytes[i] == 0 ? zeroes + 1 : 0;
		if (zeroes == MIN_PADDING && ErasePathBefore(bytes, i + 1 - zeroes))
			found = true;
	}
	return found;
}

/* Stored trials contain a hash of this checksum, so the way to compute it must not change. */
static uint32
Checksum(const unsigned char *bytes, size_t size)
{
	uint32 sum = 0;

	for (size_t offset = 0; offset < size; offset += BLCKSZ)
		sum = hash_combine(sum, hash_bytes(bytes + offset, (int) Min(size - offset, BLCKSZ)));
	return sum;
}

/* Describe the server's executable, or return NULL if it cannot be read. */
const Executable *
ServerExecutable(void)
{
	static Executable executable;
	static bool known = false;

	if (!known)
	{
		size_t size = 0;
		unsigned char *bytes = ReadExecutable(&size);

		if (bytes == NULL)
			return NULL;
		executable.relocatable = ErasePaddedPaths(bytes, size);
		executable.checksum = Checksum(bytes, size);
		pfree(bytes);
		known = true;
	}
	return &executable;
}

/*-------------------------------------------------------------------------
 *
 * sysfile.c
 *	  Reading the small text files of /proc and /sys.
 *
 * Any of them may be missing, so every function takes and returns NULL for
 * "unknown".  Paths are looked up under a root, which is "" but in tests.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <ctype.h>

#include "storage/fd.h"

#include "sysfile.h"

/* Enough for the first CPU of /proc/cpuinfo. */
#define MAX_FILE_BYTES 8192
#define MAX_LISTED_NUMBER 65535

/* The start of a file, in ASCII and without its final line break. */
char *
ReadSystemFile(const char *root, const char *path)
{
	FILE *file = AllocateFile(psprintf("%s%s", root, path), "r");
	char text[MAX_FILE_BYTES];
	size_t length;

	if (file == NULL)
		return NULL;
	length = fread(text, 1, sizeof(text), file);
	FreeFile(file);

	while (length > 0 && isspace((unsigned char) text[length - 1]))
		length--;
	for (size_t i = 0; i < length; i++)
		if (IS_HIGHBIT_SET(text[i]))
			text[i] = '?';
	return length > 0 ? pnstrdup(text, length) : NULL;
}

/* The value of the first line that reads "name value" or "name : value". */
char *
FindField(const char *text, const char *name)
{
	size_t length = strlen(name);

	for (const char *line = text; line && *line; line += strcspn(line, "\n"))
	{
		line += strspn(line, "\n");
		if (strncmp(line, name, length) == 0 && strspn(line + length, " \t:") > 0)
		{
			line += length + strspn(line + length, " \t:");
			return pnstrdup(line, strcspn(line, "\n"));
		}
	}
	return NULL;
}

/* The numbers in the kernel's list format, as in "0-3,8". */
Bitmapset *
ParseNumberList(const char *text)
{
	Bitmapset *numbers = NULL;

	while (text && isdigit((unsigned char) *text))
	{
		char *end;
		long first = strtol(text, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (last < first || last > MAX_LISTED_NUMBER)
			return NULL;
		numbers = bms_add_range(numbers, (int) first, (int) last);
		text = *end == ',' ? end + 1 : NULL;
	}
	return numbers;
}

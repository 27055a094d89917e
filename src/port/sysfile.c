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
#include <math.h>

#include "lib/stringinfo.h"
#include "storage/fd.h"

#include "port/sysfile.h"

/* Enough for /proc/cpuinfo with 1,024 CPUs. */
#define MAX_FILE_BYTES (4 * 1024 * 1024)
#define MAX_LISTED_NUMBER 65535

/* Return a file's contents, reduced to ASCII and without trailing white space. */
char *
ReadSystemFile(const char *root, const char *path)
{
	FILE *file = AllocateFile(psprintf("%s%s", root, path), "r");
	StringInfoData text;
	char piece[4096];
	size_t length;

	if (file == NULL)
		return NULL;
	initStringInfo(&text);
	while (text.len < MAX_FILE_BYTES && (length = fread(piece, 1, sizeof(piece), file)) > 0)
		appendBinaryStringInfo(&text, piece, (int) length);
	FreeFile(file);

	while (text.len > 0 && isspace((unsigned char) text.data[text.len - 1]))
		text.data[--text.len] = '\0';
	for (int i = 0; i < text.len; i++)
		if (IS_HIGHBIT_SET(text.data[i]))
			text.data[i] = '?';
	return text.len > 0 ? text.data : NULL;
}

/* Return the number that a text starts with, or NaN if there is none. */
double
NumberIn(const char *text)
{
	char *end;
	double number = text ? strtod(text, &end) : NAN;

	return text && end > text ? number : NAN;
}

/* Is this among the words of a text, which single spaces separate? */
bool
HasWord(const char *text, const char *word)
{
	return text && strstr(psprintf(" %s ", text), psprintf(" %s ", word));
}

/* Return the value in the first line of the form "name value" or "name : value". */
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

/* Parse a list in the kernel's format, such as "0-3,8". */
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

/*-------------------------------------------------------------------------
 *
 * strings.c
 *	  Measures, cuts and joins strings that may be anybody's, in any encoding.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "port/compat.h"
#include "report/model/strings.h"

/* Return the encoding of texts.  SQL_ASCII holds whatever clients send, which nowadays is UTF-8. */
static int
TextEncoding(void)
{
	return GetDatabaseEncoding() == PG_SQL_ASCII ? PG_UTF8 : GetDatabaseEncoding();
}

/*
 * Return the length of the first character, or 1 for a byte that begins no valid one.  Every loop
 * over a text comes through here.
 */
static int
CharacterBytes(const char *text)
{
	CHECK_FOR_INTERRUPTS();
	if (!IS_HIGHBIT_SET(*text))
		return 1;
	return Max(
		pg_encoding_verifymbchar(TextEncoding(), text, (int) strnlen(text, MAX_MULTIBYTE_CHAR_LEN)),
		1);
}

/* Would a terminal obey the first character?  Some in Unicode end a line, or reverse the text. */
static bool
MovesTheCursor(const char *text)
{
	int bytes = CharacterBytes(text);
	pg_wchar c = (unsigned char) *text;

	if (bytes > 1 && TextEncoding() != PG_UTF8)
		return false;
	if (bytes > 1)
		c = utf8_to_unicode((const unsigned char *) text);
	else if (IS_HIGHBIT_SET(c) && GetDatabaseEncoding() == PG_SQL_ASCII)
		return false;

	/* The control characters, and then Unicode's line separators and changes of direction. */
	if (c < ' ' || (c >= 0x7F && c < 0xA0))
		return true;
	return (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

/* Return a copy in which whatever a terminal would obey is a space.  NULL stays NULL. */
char *
Printable(const char *text, bool keep_lines)
{
	char *copy;
	char *end;

	if (text == NULL)
		return NULL;
	copy = end = palloc0(strlen(text) + 1);
	while (*text)
	{
		int bytes = CharacterBytes(text);

		if (MovesTheCursor(text) && !(keep_lines && *text == '\n'))
			*end++ = ' ';
		else
		{
			memcpy(end, text, bytes);
			end += bytes;
		}
		text += bytes;
	}
	return copy;
}

static int
CharacterWidth(const char *text)
{
	return CharacterBytes(text) == 1 ? 1 : Max(pg_encoding_dsplen(TextEncoding(), text), 1);
}

/* Count the columns that a text takes. */
int
TextWidth(const char *text)
{
	int width = 0;

	for (; *text; text += CharacterBytes(text))
		width += CharacterWidth(text);
	return width;
}

/* Return the length of the longest start of a text that fits into so many columns. */
int
BytesThatFit(const char *text, int width)
{
	const char *end = text;

	while (*end && CharacterWidth(end) <= width)
	{
		width -= CharacterWidth(end);
		end += CharacterBytes(end);
	}
	return (int) (end - text);
}

char *
Shortened(const char *text, int width)
{
	if (text[BytesThatFit(text, width)] == '\0')
		return pstrdup(text);
	return psprintf("%.*s...", BytesThatFit(text, width - 3), text);
}

/* Return anybody's text as one printable line of at most so many columns.  NULL stays NULL. */
char *
Cleaned(const char *text, int width)
{
	return text ? Shortened(Printable(text, false), width) : NULL;
}

/* Cut a text at each separator.  One at the very end makes no further piece. */
List *
SplitText(const char *text, char separator)
{
	const char separators[] = {separator, '\0'};
	List *pieces = NIL;

	while (*text != '\0')
	{
		size_t length = strcspn(text, separators);

		pieces = lappend(pieces, pnstrdup(text, length));
		text += length + (text[length] != '\0');
	}
	return pieces;
}

char *
Joined(const List *texts, const char *separator)
{
	StringInfoData buf;
	char *joined;

	initStringInfo(&buf);
	foreach_ptr (char, text, texts)
	{
		CHECK_FOR_INTERRUPTS();
		appendStringInfo(&buf, "%s%s", foreach_current_index(text) > 0 ? separator : "", text);
	}

	/* A report joins many short texts, and each buffer has a kilobyte. */
	joined = pstrdup(buf.data);
	pfree(buf.data);
	return joined;
}

/*-------------------------------------------------------------------------
 *
 * words.c
 *	  Numbers, lists and texts as a report writes them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "port/compat.h"
#include "report/words.h"

/* Write three significant digits, in the unit that suits.  The units go up by thousands. */
static char *
ScaledText(double value, const char *const units[4])
{
	int unit = 0;

	if (!isfinite(value))
		return NULL;
	if (value == 0)
		return pstrdup("0");

	for (; fabs(value) >= 999.5 && unit < 3; unit++)
		value /= 1000;
	if (fabs(value) < 0.001 || fabs(value) >= 1e5)
		return psprintf("%.0e%s", value, units[unit]);
	return psprintf("%.*f%s", (int) Max(2 - floor(log10(fabs(value) * 1.0005)), 0), value,
					units[unit]);
}

char *
NumberText(double value)
{
	static const char *const units[] = {"", "k", "M", "G"};

	return ScaledText(value, units);
}

char *
NanosecondsText(double ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};

	return ScaledText(ns, units);
}

/* Write two decimals, and a third where they would hide on which side of 1 it lies. */
char *
RatioText(double ratio)
{
	if (ratio == 0 || !isfinite(ratio))
		return NumberText(ratio);
	if (ratio < 0.095)
		return psprintf(ratio < 0.00095 ? "%.0e" : "%.3f", ratio);
	if (ratio < 9.995)
		return psprintf(ratio != 1 && fabs(ratio - 1) < 0.005 ? "%.3f" : "%.2f", ratio);
	return NumberText(ratio);
}

char *
FairnessText(double fairness)
{
	return fabs(fairness) <= 1 ? psprintf("%.2f", fairness) : NumberText(fairness);
}

char *
ShareText(double share)
{
	if (share > 0 && share < 0.0001)
		return "<0.01%";
	return share >= 0 && share <= 1 ? psprintf("%.*g%%", share < 0.995 ? 2 : 3, 100 * share) : NULL;
}

char *
CountText(double count)
{
	return isfinite(count) ? psprintf("%.15g", count) : NULL;
}

/*
 * Say how far a ratio is from 1.  A bound is rounded outwards, so that it claims no more
 * than its interval does.
 */
char *
Percent(double ratio, bool outwards)
{
	double percent = 100 * fabs(ratio - 1);

	if (!outwards && percent < 1)
		return psprintf("%.1f%%", floor(10 * percent) / 10);
	if (!(percent < 1e5))
		return psprintf("%sx", RatioText(ratio));
	return psprintf("%d%%", (int) (outwards ? ceil(percent - 1e-9) : floor(percent + 1e-9)));
}

char *
Counted(double count, const char *noun)
{
	return psprintf("%.15g %s%s", count, noun, count == 1 ? "" : "s");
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

/* Write "a, b and c", or with more than so many, "a, b and 7 more".  There must be one. */
char *
Enumerated(const List *texts, int most)
{
	int length = list_length(texts);
	int named = length > most ? most : length - 1;
	char *last = length > most ? psprintf("%d more", length - most) : llast(texts);

	if (length == 1)
		return linitial(texts);
	return psprintf("%s and %s", Joined(list_truncate(list_copy(texts), named), ", "), last);
}

char *
Capitalized(const char *text)
{
	char *copy = pstrdup(text);

	copy[0] = (char) pg_ascii_toupper((unsigned char) copy[0]);
	return copy;
}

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
	return c < ' ' || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) ||
		   (c >= 0x2066 && c <= 0x2069);
}

/* Return a copy in which whatever a terminal would obey is a space.  NULL stays NULL. */
char *
Printable(const char *text, bool keep_lines)
{
	char *copy = text ? palloc0(strlen(text) + 1) : NULL;

	for (char *end = copy; text && *text; text += CharacterBytes(text))
	{
		if (MovesTheCursor(text) && !(keep_lines && *text == '\n'))
			*end++ = ' ';
		else
			end = (char *) memcpy(end, text, CharacterBytes(text)) + CharacterBytes(text);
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

	while (*end && (width -= CharacterWidth(end)) >= 0)
		end += CharacterBytes(end);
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

/* Cut a text into lines of some width, at a space, or within a word that is longer than a line. */
List *
WrappedLines(const char *text, int width)
{
	List *lines = NIL;

	do
	{
		int fit = BytesThatFit(text, Max(width, 2));
		int end = fit;

		while (end > 0 && text[end] != '\0' && text[end] != ' ')
			end--;
		end = end > 0 ? end : fit;
		lines = lappend(lines, pnstrdup(text, end));
		text += end + strspn(text + end, " ");
	} while (*text);
	return lines;
}

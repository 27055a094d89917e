/*-------------------------------------------------------------------------
 *
 * words.c
 *	  Numbers, lists and names as a report writes them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "options/strategy.h"
#include "report/words.h"

/* Three significant digits, in the unit that suits.  The units go up by thousands. */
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
	return psprintf("%.*f%s", (int) Max(2 - floor(log10(fabs(value) * 1.0005)), 0), value, units[unit]);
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

/* Two decimals, and a third where they would hide on which side of 1 it lies. */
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

/* How far a ratio is from 1.  A bound is rounded outwards, so that it claims no more than its interval does. */
char *
Percent(double ratio, bool outwards)
{
	double percent = 100 * fabs(ratio - 1);

	if (!outwards && percent < 1)
		return psprintf("%.1f%%", floor(10 * percent) / 10);
	if (percent >= 1e5)
		return psprintf("%sx", RatioText(ratio));
	return psprintf("%.0f%%", outwards ? ceil(percent - 1e-9) : floor(percent + 1e-9));
}

char *
Counted(int64 count, const char *noun)
{
	return psprintf("%lld %s%s", (long long) count, noun, count == 1 ? "" : "s");
}

char *
Joined(const List *texts, const char *separator)
{
	StringInfoData buf;
	ListCell *cell;

	initStringInfo(&buf);
	foreach (cell, texts)
	{
		CHECK_FOR_INTERRUPTS();
		appendStringInfo(&buf, "%s%s", foreach_current_index(cell) > 0 ? separator : "", (char *) lfirst(cell));
	}
	return buf.data;
}

/* "a, b and c", or with more than so many, "a, b and 7 more".  There must be one. */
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

/* A database in SQL_ASCII holds whatever its clients send, which nowadays is UTF-8. */
static int
TextEncoding(void)
{
	return GetDatabaseEncoding() == PG_SQL_ASCII ? PG_UTF8 : GetDatabaseEncoding();
}

/* A byte that begins no valid character counts as one.  Every loop over a text comes through here. */
static int
CharacterBytes(const char *text)
{
	CHECK_FOR_INTERRUPTS();
	if (!IS_HIGHBIT_SET(*text))
		return 1;
	return Max(pg_encoding_verifymbchar(TextEncoding(), text, (int) strnlen(text, MAX_MULTIBYTE_CHAR_LEN)), 1);
}

/* Unicode has characters that end a line, or reverse the text that follows. */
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
	return c < ' ' || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

/* A copy in which whatever a terminal would obey is a space.  NULL stays NULL. */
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

/* In columns. */
int
TextWidth(const char *text)
{
	int width = 0;

	for (; *text; text += CharacterBytes(text))
		width += CharacterWidth(text);
	return width;
}

/* The length of the longest start of a text that fits into so many columns. */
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

static const Preset *
PresetOf(const char *strategy)
{
	return PresetNamed(pnstrdup(strategy, strcspn(strategy, " ")));
}

/* What a strategy is, in a few words; NULL if it is none of ours. */
const char *
StrategyGist(const char *strategy)
{
	return PresetOf(strategy) ? PresetOf(strategy)->phrase : NULL;
}

/* Is it one of those that are only there to be compared with, and lock nothing? */
bool
IsControl(const char *strategy)
{
	return PresetOf(strategy) && PresetOf(strategy)->lock->is_control;
}

/*
 * A workload in words.  It may come from another version, or be no workload of
 * ours at all, so it is not parsed, and what has no phrase here stays as it is.
 */
char *
WorkloadGist(const char *workload)
{
	static const struct
	{
		const char *option;
		const char *before; /* NULL to leave the option out */
		const char *after;
	} phrases[] = {
		{"hold=", "", " of work in the lock"},
		{"think=", "", " outside"},
		{"reads=", "", "% reads"},
		{"locks=", "", " locks"},
		{"pick=own", "each worker on its own", ""},
		{"stride=", "locks ", " bytes apart"},
		{"cachelines=", "", " cache lines"},
		{"cpus=", "pinned to ", ""},
		{"stall=", "the holder stalls ", ""},
		{"stall_every=", "once in ", ""},
		{"fault_every=", "a page fault in the lock once in ", ""},
		{"loops_per_us="},
		{"latency="},
	};
	List *parts = NIL;
	char *rest = NULL;

	if (strchr(workload, '=') == NULL && *workload)
		return pstrdup(workload);

	for (char *word = strtok_r(pstrdup(workload), " ", &rest); word; word = strtok_r(NULL, " ", &rest))
	{
		size_t i = 0;

		CHECK_FOR_INTERRUPTS();
		while (i < lengthof(phrases) && strncmp(word, phrases[i].option, strlen(phrases[i].option)) != 0)
			i++;
		if (i == lengthof(phrases))
			parts = lappend(parts, word);
		else if (phrases[i].before)
			parts = lappend(parts, psprintf("%s%s%s", phrases[i].before, word + strlen(phrases[i].option),
											phrases[i].after));
	}

	if (strstr(workload, "hold=") == NULL && strstr(workload, "think=") == NULL)
		parts = lcons(pstrdup("lock and unlock back to back"), parts);
	return Joined(parts, ", ");
}

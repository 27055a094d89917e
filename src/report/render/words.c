/*-------------------------------------------------------------------------
 *
 * words.c
 *	  Numbers, lists and texts as a report writes them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "port/compat.h"
#include "report/model/strings.h"
#include "report/render/words.h"

/* A figure that misses a round number by no more than this is taken to be that number. */
#define SLACK 1e-9

static const char *const CountUnits[] = {"", "k", "M", "G"};

/* Write so many significant digits, in the unit that suits.  The units go up by thousands. */
static char *
ScaledText(double value, int digits, const char *const units[4])
{
	int unit = 0;
	int magnitude;

	if (!isfinite(value))
		return NULL;
	if (value == 0)
		return pstrdup("0");

	for (; fabs(value) >= 999.5 && unit < 3; unit++)
		value /= 1000;
	if (fabs(value) < 0.001 || fabs(value) >= 1e5)
		return psprintf("%.0e%s", value, units[unit]);

	/* The factor allows for rounding: 9.996 is written as 10.0, with one decimal fewer. */
	magnitude = (int) floor(log10(fabs(value) * 1.0005));
	return psprintf("%.*f%s", Max(digits - 1 - magnitude, 0), value, units[unit]);
}

char *
NumberText(double value)
{
	return ScaledText(value, 3, CountUnits);
}

static double
ToTwoDigits(double value)
{
	return isfinite(value) ? strtod(psprintf("%.1e", value), NULL) : value;
}

/* Write two significant digits, for a figure that may differ by a tenth or more in another run. */
char *
RoughText(double value)
{
	return ScaledText(ToTwoDigits(value), 2, CountUnits);
}

/* Write such a figure as in a sentence, with commas between the thousands. */
char *
GroupedText(double value)
{
	double rough = ToTwoDigits(value);
	char *text = "";

	if (!isfinite(rough))
		return NULL;
	while (rough >= 1000)
	{
		text = psprintf(",%03.0f%s", fmod(rough, 1000), text);
		rough = floor(rough / 1000);
	}
	return psprintf("%g%s", rough, text);
}

char *
NanosecondsText(double ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};

	return ScaledText(ns, 3, units);
}

/* Write two decimals, or three where two would hide whether the ratio is above or below 1. */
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

/* Say how far a ratio is from 1, rounded towards 1. */
char *
Percent(double ratio)
{
	double percent = 100 * fabs(ratio - 1);

	if (percent < 1)
		return psprintf("%.1f%%", floor(10 * percent) / 10);
	if (!(percent < 1e5))
		return psprintf("%sx", RatioText(ratio));
	return psprintf("%d%%", (int) floor(percent + SLACK));
}

static double
RoundedToStep(double value, double step, Rounding rounding)
{
	return step * (rounding == ROUND_UP ? ceil(value / step - SLACK) : floor(value / step + SLACK));
}

/*
 * Round a bound of a ratio to the digits that are written of it.  The lower bound of an interval is
 * rounded down and the upper one up, so that the text claims no more than the interval does.
 */
static double
RoundedBound(double bound, Rounding rounding)
{
	double magnitude = pow(10, floor(log10(bound)));
	double step = 0.01;

	if (!isnormal(magnitude))
		return bound;
	if (bound < 0.001)
		step = magnitude;
	else if (bound < 0.09)
		step = 0.001;
	else if (bound >= 10)
		step = magnitude / 100;

	/* Two decimals may hide that the interval leaves out 1. */
	if (fabs(RoundedToStep(bound, step, rounding) - 1) < SLACK)
		step = 0.001;
	return RoundedToStep(bound, step, rounding);
}

/* Write a bound as a ratio; NULL if it is unknown. */
char *
BoundText(double bound, Rounding rounding)
{
	double rounded = RoundedBound(bound, rounding);

	if (bound != 1 && fabs(rounded - 1) < 0.0095)
		return psprintf("%.3f", rounded);
	return RatioText(rounded);
}

/* Say how far a bound is from 1.  This is the same figure that BoundText() writes. */
char *
BoundPercent(double bound, Rounding rounding)
{
	double percent = 100 * fabs(RoundedBound(bound, rounding) - 1);

	if (!(percent < 1e5))
		return psprintf("%sx", BoundText(bound, rounding));
	return psprintf("%g%%", percent < SLACK ? 0 : percent);
}

char *
Counted(double count, const char *noun)
{
	return psprintf("%.15g %s%s", count, noun, count == 1 ? "" : "s");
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

/* Begin a sentence.  Its first word must be our own, and not a name or a user's text. */
char *
Capitalized(const char *text)
{
	char *copy = pstrdup(text);

	copy[0] = (char) pg_ascii_toupper((unsigned char) copy[0]);
	return copy;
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

/*-------------------------------------------------------------------------
 *
 * page.c
 *	  Renders a report as JSON, from which the command makes its page and plots.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/json.h"

#include "report/document.h"
#include "report/findings.h"

/* Put a comma, unless this is the first member of an object or array. */
static void
Separate(StringInfo buf)
{
	if (strchr("[{", buf->data[buf->len - 1]) == NULL)
		appendStringInfoChar(buf, ',');
}

/* Open an object in an array, or with a key, an array in an object. */
static void
Open(StringInfo buf, const char *key)
{
	CHECK_FOR_INTERRUPTS();
	Separate(buf);
	if (key)
		appendStringInfo(buf, "\"%s\":[", key);
	else
		appendStringInfoChar(buf, '{');
}

/* What is unknown is left out. */
static void
AppendText(StringInfo buf, const char *key, const char *text)
{
	if (text == NULL)
		return;
	Separate(buf);
	appendStringInfo(buf, "\"%s\":", key);
	escape_json(buf, text);
}

static void
AppendNumber(StringInfo buf, const char *key, double number)
{
	if (!isfinite(number))
		return;
	Separate(buf);
	appendStringInfo(buf, "\"%s\":%.10g", key, number);
}

static void
AppendLines(StringInfo buf, const List *lines)
{
	ListCell *line;
	ListCell *cell;

	Open(buf, "lines");
	foreach (line, lines)
	{
		Open(buf, NULL);
		AppendText(buf, "note", ((TableLine *) lfirst(line))->note);
		Open(buf, "cells");
		foreach (cell, ((TableLine *) lfirst(line))->cells)
		{
			Open(buf, NULL);
			AppendText(buf, "text", ((TableCell *) lfirst(cell))->text);
			AppendText(buf, "verdict", ((TableCell *) lfirst(cell))->verdict);
			appendStringInfoChar(buf, '}');
		}
		appendStringInfoString(buf, "]}");
	}
	appendStringInfoChar(buf, ']');
}

/* A point for each cell of a study.  Its machine and candidate lead to its histograms. */
static void
AppendPoints(StringInfo buf, const Findings *findings, const Study *study)
{
	const Site *only = list_length(findings->sites) == 1 ? linitial(findings->sites) : NULL;
	ListCell *each;

	AppendText(buf, "name", study->name);
	AppendText(buf, "workload", study->workload);
	AppendText(buf, "baseline", study->baseline ? study->baseline->name : NULL);
	AppendText(buf, "worker", study->worker);
	AppendText(buf, "operations", study->operations);
	AppendNumber(buf, "cpus", only && only->cpus > 0 ? (double) only->cpus : NAN);

	Open(buf, "points");
	foreach (each, study->cells)
	{
		const StudyCell *cell = lfirst(each);

		Open(buf, NULL);
		AppendText(buf, "name", cell->contender->name);
		AppendNumber(buf, "contender", cell->contender->number);
		AppendText(buf, "site_name", only ? NULL : cell->site->name);
		AppendNumber(buf, "site", cell->site->number);
		AppendText(buf, "machine", cell->machine);
		AppendText(buf, "strategy", cell->strategy);
		AppendNumber(buf, "candidate", cell->candidate);
		AppendNumber(buf, "workers", cell->workers);
		AppendNumber(buf, "focus", cell->workers == cell->site->focus);
		AppendNumber(buf, "median_ns", cell->median);
		AppendNumber(buf, "q1_ns", cell->q1);
		AppendNumber(buf, "q3_ns", cell->q3);
		AppendNumber(buf, "speedup", cell->speedup);
		AppendNumber(buf, "ci_low", cell->ci_low);
		AppendNumber(buf, "ci_high", cell->ci_high);
		AppendNumber(buf, "switches_per_s", cell->switches);
		appendStringInfoChar(buf, '}');
	}
	appendStringInfoChar(buf, ']');
}

/* An array of sections. */
char *
DocumentJson(const List *sections)
{
	static const char *const kinds[] = {
		[ITEM_HEADING] = "heading",
		[ITEM_PARAGRAPH] = "paragraph",
		[ITEM_BULLET] = "bullet",
		[ITEM_NOTE] = "note",
		[ITEM_VERBATIM] = "verbatim",
		[ITEM_TABLE] = "table",
		[ITEM_FACTS] = "facts",
		[ITEM_GRID] = "grid",
		[ITEM_LISTING] = "listing",
		[ITEM_PLOTS] = "plots",
	};
	StringInfoData buf;
	ListCell *section;
	ListCell *cell;

	initStringInfo(&buf);
	appendStringInfoChar(&buf, '[');
	foreach (section, sections)
	{
		Open(&buf, NULL);
		AppendText(&buf, "title", ((DocumentSection *) lfirst(section))->title);
		Open(&buf, "items");
		foreach (cell, ((DocumentSection *) lfirst(section))->items)
		{
			const DocumentItem *item = lfirst(cell);

			Open(&buf, NULL);
			AppendText(&buf, "kind", kinds[item->kind]);
			AppendText(&buf, "text", item->text);
			if (item->lines)
				AppendLines(&buf, item->lines);
			if (item->study)
				AppendPoints(&buf, item->findings, item->study);
			appendStringInfoChar(&buf, '}');
		}
		appendStringInfoString(&buf, "]}");
	}
	appendStringInfoChar(&buf, ']');
	return buf.data;
}

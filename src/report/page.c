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
#include "utils/json.h"

#include "experiment/design.h"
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
	Open(buf, "lines");
	foreach_ptr (TableLine, line, lines)
	{
		Open(buf, NULL);
		AppendText(buf, "note", line->note);
		Open(buf, "cells");
		foreach_ptr (TableCell, cell, line->cells)
		{
			Open(buf, NULL);
			AppendText(buf, "text", cell->text);
			AppendText(buf, "verdict", cell->verdict);
			appendStringInfoChar(buf, '}');
		}
		appendStringInfoString(buf, "]}");
	}
	appendStringInfoChar(buf, ']');
}

/* A point for each cell of a study.  Its ran_on and ordinal lead to its histograms. */
static void
AppendPoints(StringInfo buf, const Findings *findings, const Study *study)
{
	const Machine *only =
		list_length(findings->machines) == 1 ? linitial(findings->machines) : NULL;

	AppendText(buf, "name", study->name);
	AppendText(buf, "workload", study->workload);
	AppendText(buf, "baseline", study->baseline ? study->baseline->name : NULL);
	AppendText(buf, "worker", study->worker);
	AppendText(buf, "operations", study->real_load ? "transactions" : "acquisitions");
	AppendNumber(buf, "cpus", only && only->cpus > 0 ? (double) only->cpus : NAN);

	Open(buf, "points");
	foreach_ptr (StudyCell, cell, study->cells)
	{
		Open(buf, NULL);
		AppendText(buf, "name", cell->candidate->name);
		AppendNumber(buf, "candidate", cell->candidate->number);
		AppendText(buf, "machine_name", only ? NULL : cell->machine->name);
		AppendNumber(buf, "machine", cell->machine->number);
		AppendText(buf, "ran_on", cell->ran_on);
		AppendText(buf, "strategy", cell->strategy);
		AppendNumber(buf, "ordinal", cell->ordinal);
		AppendNumber(buf, "workers", cell->workers);
		AppendNumber(buf, "focus", cell->workers == cell->machine->focus);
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
		[ITEM_HEADING] = "heading", [ITEM_PARAGRAPH] = "paragraph", [ITEM_BULLET] = "bullet",
		[ITEM_LINE] = "line",		[ITEM_VERBATIM] = "verbatim",	[ITEM_TABLE] = "table",
		[ITEM_FACTS] = "facts",		[ITEM_GRID] = "grid",			[ITEM_LISTING] = "listing",
		[ITEM_PLOTS] = "plots",
	};
	StringInfoData buf;

	initStringInfo(&buf);
	appendStringInfoChar(&buf, '[');
	foreach_ptr (DocumentSection, section, sections)
	{
		Open(&buf, NULL);
		AppendText(&buf, "title", section->title);
		Open(&buf, "items");
		foreach_ptr (DocumentItem, item, section->items)
		{
			Open(&buf, NULL);
			AppendText(&buf, "kind", kinds[item->kind]);
			AppendText(&buf, "text", item->text);
			AppendNumber(&buf, "attached", item->attached);
			if (item->kind == ITEM_GRID)
				AppendNumber(&buf, "margin", DEFAULT_MARGIN);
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

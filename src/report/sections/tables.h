/*-------------------------------------------------------------------------
 *
 * tables.h
 *	  The tables that have a row for each result, and a column for each figure.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_TABLES_H
#define SPINSTRESS_SECTIONS_TABLES_H

#include "report/model/findings.h"
#include "report/render/document.h"

/* The tables that have a row for each result.  A column may be in several. */
#define TABLE_VERDICTS 0x001
#define TABLE_TIMES 0x002
#define TABLE_BOUNDS 0x004
#define TABLE_BEHAVIOUR 0x008
#define TABLE_MODES 0x010
#define TABLE_TRANSACTIONS 0x020
#define TABLE_FAILURES 0x040
#define TABLE_MICROBENCHMARK_BRIEF 0x080
#define TABLE_LOAD_BRIEF 0x100
#define TABLE_CHECKS 0x200

extern List *ResultTable(const List *results, int tables, int heading_by, int row_by);
extern void AddTables(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_TABLES_H */

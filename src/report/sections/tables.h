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

/* The sets of columns that a table can have. */
#define COLUMNS_TIMES 0x00001 /* n, mean, sd and median */
#define COLUMNS_PAIRS 0x00002
#define COLUMNS_VERDICT 0x00004 /* with the speedup and its interval */
#define COLUMNS_BOUNDS 0x00008
#define COLUMNS_MODES 0x00010 /* readers and writers */
#define COLUMNS_P999 0x00020
#define COLUMNS_LONGEST_WAIT 0x00040
#define COLUMNS_FAIRNESS 0x00080
#define COLUMNS_SWITCHES 0x00100

/* For the microbenchmark. */
#define COLUMNS_OPS 0x00200
#define COLUMNS_EFFORT 0x00400 /* spins and CPU time */
#define COLUMNS_SLEEPS 0x00800

/* For pgbench. */
#define COLUMNS_FAILED 0x01000
#define COLUMNS_TPS 0x02000
#define COLUMNS_LATENCY 0x04000
#define COLUMNS_P99 0x08000
#define COLUMNS_SERVER_CPU 0x10000
#define COLUMNS_SERVER_WAITS 0x20000 /* spins and sleeps */

extern List *ResultTable(const List *results, int sets, int heading_by, int row_by);
extern void ExplainColumns(Document *document, const List *results, int sets, List **explained);
extern void AddTables(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_TABLES_H */

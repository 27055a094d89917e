/*-------------------------------------------------------------------------
 *
 * report.h
 *	  The parts of a report.
 *
 * A text is NULL, and a list of texts NIL, if there is nothing to say.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_REPORT_H
#define SPINSTRESS_REPORT_H

#include "report/document.h"
#include "report/findings.h"

/* headline.c */
extern char *Headline(const Findings *findings, List *shown);

/* speedups.c */
extern char *IntervalText(const StudyCell *cell);
extern const char *VerdictClass(const StudyCell *cell);
extern DocumentItem *TableWithAxes(const List *cells, int down, int across, bool with_intervals);
extern DocumentItem *SpeedupTable(const List *cells);
extern void AddSpeedupKey(DocumentSection *section, const Findings *findings, const List *cells);

/* notes.c */
extern List *ListCautions(const Findings *findings);
extern char *NoVerdictText(const Findings *findings);
extern char *AgreementText(const Findings *findings, bool even_if_they_agree);
extern List *ListNotes(const Findings *findings);
extern List *ListOthers(const Findings *findings, const List *shown);
extern List *ListWinner(const Findings *findings);

/* real_load.c */
extern List *ListRealLoadResults(const Findings *findings, const List *cells, bool all_counts);
extern List *ListRealLoadNotes(const Findings *findings);
extern DocumentItem *PatchItem(const Findings *findings);

/* passes.c */
extern DocumentItem *PassesTable(const Findings *findings, const List *cells);
extern List *CaseForBrief(const Findings *findings, const StudyCell *quoted);
extern List *ListClientNotes(const Findings *findings);
extern DocumentSection *PassesSection(const Findings *findings);

/* open.c */
extern List *ListOpen(const Findings *findings);

/* prices.c */
extern bool Starves(const StudyCell *cell);
extern double ModeSpeedup(const StudyCell *cell, AccessMode mode);
extern const char *PayingMode(const StudyCell *cell);
extern List *ListPrices(const Findings *findings, const Candidate *candidate);

/* repeat.c */
extern DocumentItem *RepeatItem(const Findings *findings, const char *function);

/* brief.c */
extern DocumentSection *BuildBrief(const Findings *findings, List **further_notes);

/* tables.c */
extern char *StudyTitle(const Study *study);
extern DocumentSection *TablesSection(const Findings *findings);

/* report.c */
extern List *BuildReport(const Findings *findings);

#endif /* SPINSTRESS_REPORT_H */

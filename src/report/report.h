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
#include "report/words.h"
#include "stats/evidence.h"

typedef struct Report
{
	char *text;
	char *page; /* the HTML of its body, with the gaps that plots.c leaves */
} Report;

#define MAX_BUILDS 26

/* The tables with a row for each result.  A column may be in several. */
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

/* In percent.  Rows do not tell whether they stopped early, so this allows for it. */
#define CONFIDENCE (100 * (1 - (1 + EARLY_SHARE) * DEFAULT_ALPHA))

/* brief.c */
extern void AddCommand(Document *document, const char *purpose, const char *command);
extern List *AddBrief(Document *document, const Findings *findings);
extern char *WriteBrief(const Findings *findings);
extern char *RecommendationText(const Findings *findings);

/* builds.c */
extern List *ListBuilds(const Findings *findings);
extern List *ListBuildCautions(const Findings *findings);
extern List *ListBuildRemarks(const Findings *findings);
extern void AddBuilds(Document *document, const Findings *findings);

/* cautions.c */
extern char *NoVerdictText(const Findings *findings);
extern char *AgreementText(const Findings *findings, bool even_if_they_agree);
extern List *ListCautions(const Findings *findings);
extern List *ListNotes(const Findings *findings);

/* grids.c */
extern char *ConfidenceText(const Findings *findings);
extern void AddGrids(Document *document, const Findings *findings);

/* headline.c */
extern char *Headline(const Findings *findings);

/* lock_changes.c */
extern void AddLockChanges(Document *document, const Findings *findings);
extern void AddLocksOfBuilds(Document *document, const Findings *findings);

/* lockstat.c */
extern char *LockName(const Json *lock);
extern char *PerTransactionText(double count);
extern char *UncountedText(const Json *profile);
extern void AddLockTable(Document *document, const Json *profile);
extern Report WriteLockstat(const Json *profile);

/* machines.c */
extern char *SettingsText(const Json *source, bool all);
extern void DescribeMachines(Findings *findings);
extern List *ListMachines(const Findings *findings);
extern void AddMachines(Document *document, const Findings *findings);

/* next.c */
extern char *HowToDecide(const Findings *findings);
extern char *NextAdvice(const Findings *findings, char **command);

/* notices.c */
extern void RequireLabel(const List *summaries, const char *label);
extern void RaiseNotices(const List *summaries, const List *kinds, double alpha);

/* plots.c */
extern void AddFigure(Document *document, const char *title, const char *note, const char *kind,
					  const List *points);
extern void AddMarkers(Document *document, const List *markers, const List *names);
extern void AddOpeningPlot(Document *document, const Findings *findings);
extern void AddPlots(Document *document, const Findings *findings);

/* costs.c */
extern bool Starves(const CaseResult *result);
extern const char *LosingMode(const CaseResult *result);
extern char *CostsText(const Findings *findings);
extern void AddCosts(Document *document, const Findings *findings);

/* repeat.c */
extern char *RepeatText(const Findings *findings, const char *function);

/* report.c */
extern Report WriteReport(const Findings *findings);

/* tables.c */
extern char *IntervalText(const CaseResult *result);
extern List *ResultTable(const List *results, int tables, int heading_by, int row_by);
extern void AddTables(Document *document, const Findings *findings);

/* waits.c */
extern bool WaitsAreNegligible(const Json *waits, bool surely);
extern const char *HardlyWaitsFor(const Findings *findings);
extern const char *MuchWaitedFor(const Findings *findings);
extern char *WaitsText(const Json *waits, bool for_lwlocks);
extern List *ListWaitCautions(const Findings *findings);
extern void AddWaits(Document *document, const Findings *findings);

#endif /* SPINSTRESS_REPORT_H */

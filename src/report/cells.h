/*-------------------------------------------------------------------------
 *
 * cells.h
 *	  Finding, ordering and grouping the cells of a report.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_CELLS_H
#define SPINSTRESS_CELLS_H

#include "report/findings.h"

typedef bool (*CellTest)(const StudyCell *a, const StudyCell *b);

extern int CompareByCase(const ListCell *a, const ListCell *b);
extern const StudyCell *FindCell(const Contender *contender, const Site *site, const Study *study, int workers);

extern bool SameSite(const StudyCell *a, const StudyCell *b);
extern bool SameStudy(const StudyCell *a, const StudyCell *b);
extern bool SameCase(const StudyCell *a, const StudyCell *b);
extern List *GroupCells(const List *cells, CellTest same);
extern List *JoinGroups(const List *groups, int first, int most);

extern bool HasSides(const StudyCell *cell);
extern List *JudgedCells(const List *cells);
extern List *ListCounts(const List *cells);
extern List *ListContenders(const List *cells);

#endif /* SPINSTRESS_CELLS_H */

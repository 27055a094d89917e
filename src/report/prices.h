/*-------------------------------------------------------------------------
 *
 * prices.h
 *	  What a contender pays for its throughput.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_PRICES_H
#define SPINSTRESS_PRICES_H

#include "report/findings.h"

extern bool Starves(const StudyCell *cell);
extern double SideSpeedup(const StudyCell *cell, AccessMode mode);
extern const char *PayingSide(const StudyCell *cell);
extern List *ListPayers(const Findings *findings);
extern List *ListPrices(const Findings *findings, const List *contenders, int most);

#endif /* SPINSTRESS_PRICES_H */

/*-------------------------------------------------------------------------
 *
 * costs.h
 *	  What a report says of the costs that come with a gain.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_COSTS_H
#define SPINSTRESS_SECTIONS_COSTS_H

#include "report/model/costs.h"
#include "report/model/findings.h"
#include "report/render/document.h"

extern char *MaterialCostsText(const Costs *costs, bool several_cases);
extern char *CostText(CostKind kind, const WorstCost *cost, const char *case_name);
extern char *CostsText(const Findings *findings);
extern void AddCosts(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_COSTS_H */

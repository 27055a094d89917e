/*-------------------------------------------------------------------------
 *
 * costs.h
 *	  Finds what a candidate pays for its throughput.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_COSTS_H
#define SPINSTRESS_MODEL_COSTS_H

#include "report/model/findings.h"

/* In the order in which they are printed. */
typedef enum CostKind
{
	COST_WRITE_RATE,
	COST_WRITE_WAIT,
	COST_READ_RATE,
	COST_READ_WAIT,
	COST_FAIRNESS,
	COST_LONGEST_WAIT,
	COST_LATENCY,
	COST_CPU
} CostKind;

#define COST_KINDS (COST_CPU + 1)

/* The worst case of one kind of cost. */
typedef struct WorstCost
{
	const Summary *where; /* NULL if there is no such cost */
	double figure;
	double baseline; /* the baseline's figure */
	double size;	 /* greater is worse */
	bool material;
} WorstCost;

typedef struct Costs
{
	WorstCost worst[COST_KINDS];
} Costs;

extern bool Starves(const CaseResult *result);
extern bool ModeLoses(const CaseResult *result, AccessMode mode);
extern Costs FindCosts(const Candidate *candidate, const List *results);
extern Costs FindCostsInSummaries(const List *summaries);
extern Costs FindBaselinesCosts(const List *summaries);
extern bool HasMaterialCost(const Costs *costs);

#endif /* SPINSTRESS_MODEL_COSTS_H */

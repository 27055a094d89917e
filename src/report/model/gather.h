/*-------------------------------------------------------------------------
 *
 * gather.h
 *	  Has some trials judged, and sorts the results by machine, batch and candidate.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_GATHER_H
#define SPINSTRESS_MODEL_GATHER_H

#include "report/model/findings.h"
#include "report/model/record.h"

extern Findings *GatherFindings(Trials trials, const Json *record, bool tuning);

#endif /* SPINSTRESS_MODEL_GATHER_H */

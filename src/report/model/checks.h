/*-------------------------------------------------------------------------
 *
 * checks.h
 *	  A candidate's checks, which are its results on the ordinary loads.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_CHECKS_H
#define SPINSTRESS_MODEL_CHECKS_H

#include "report/model/findings.h"

extern List *SelectChecks(const Candidate *candidate, bool required);
extern List *CheckedLoads(const List *checks);
extern List *MissingChecks(const Candidate *candidate, bool only_required);
extern bool LosesInChecks(const Candidate *candidate);

#endif /* SPINSTRESS_MODEL_CHECKS_H */

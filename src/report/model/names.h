/*-------------------------------------------------------------------------
 *
 * names.h
 *	  Gives the machines, batches and candidates of a report short and distinct names.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_NAMES_H
#define SPINSTRESS_MODEL_NAMES_H

#include "report/model/findings.h"

/* A longer name is cut, so that a headline and a table stay small. */
#define CANDIDATE_WIDTH 80
#define OTHER_WIDTH 40

extern void GiveNames(Findings *findings);

#endif /* SPINSTRESS_MODEL_NAMES_H */

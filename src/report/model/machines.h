/*-------------------------------------------------------------------------
 *
 * machines.h
 *	  Gives each machine its facts.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_MACHINES_H
#define SPINSTRESS_MODEL_MACHINES_H

#include "report/model/findings.h"

extern void DescribeMachines(Findings *findings);

#endif /* SPINSTRESS_MODEL_MACHINES_H */

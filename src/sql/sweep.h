/*-------------------------------------------------------------------------
 *
 * sweep.h
 *	  Makes the runs of an experiment within one SQL call.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SWEEP_H
#define SPINSTRESS_SWEEP_H

#include "fmgr.h"

#include "experiment/schedule.h"
#include "leader/result.h"

extern const StressResult *MakeStep(const StressStep *step, const char *library);
extern void RunSweep(FunctionCallInfo fcinfo, const Design *design);
extern void EmitLastTrials(FunctionCallInfo fcinfo);

#endif /* SPINSTRESS_SWEEP_H */

/*-------------------------------------------------------------------------
 *
 * trial_rows.h
 *	  Reads rows of any type into Trial structs, and checks them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TRIAL_ROWS_H
#define SPINSTRESS_TRIAL_ROWS_H

#include "fmgr.h"

#include "stats/trials.h"

extern Trials TrialsArg(FunctionCallInfo fcinfo, int n);

#endif /* SPINSTRESS_TRIAL_ROWS_H */

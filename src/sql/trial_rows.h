/*-------------------------------------------------------------------------
 *
 * trial_rows.h
 *	  Makes checked trials of rows of any type.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_TRIAL_ROWS_H
#define SPINSTRESS_TRIAL_ROWS_H

#include "fmgr.h"

#include "stats/trials.h"

extern Trials TrialsArg(FunctionCallInfo fcinfo, int n);

#endif /* SPINSTRESS_TRIAL_ROWS_H */

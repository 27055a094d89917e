/*-------------------------------------------------------------------------
 *
 * option_rows.h
 *	  The rows of spinstress_options().
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_OPTION_ROWS_H
#define SPINSTRESS_OPTION_ROWS_H

#include "fmgr.h"

extern void EmitAllOptions(FunctionCallInfo fcinfo);

#endif /* SPINSTRESS_OPTION_ROWS_H */

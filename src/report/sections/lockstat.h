/*-------------------------------------------------------------------------
 *
 * lockstat.h
 *	  The report of "spinstress lockstat": which lock is the first bottleneck.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_LOCKSTAT_H
#define SPINSTRESS_SECTIONS_LOCKSTAT_H

#include "report/model/record.h"
#include "report/render/document.h"

extern Report WriteLockstat(const Json *profile);

#endif /* SPINSTRESS_SECTIONS_LOCKSTAT_H */

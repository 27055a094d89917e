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

extern char *LockName(const Json *lock);
extern char *PerTransactionText(double count);
extern char *UncountedText(const Json *profile);
extern void AddLockTable(Document *document, const Json *profile);
extern Report WriteLockstat(const Json *profile);

#endif /* SPINSTRESS_SECTIONS_LOCKSTAT_H */

/*-------------------------------------------------------------------------
 *
 * lock_table.h
 *	  The table of the locks in a lock profile.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_LOCK_TABLE_H
#define SPINSTRESS_SECTIONS_LOCK_TABLE_H

#include "report/model/record.h"
#include "report/render/document.h"

extern bool IsRowLock(const Json *lock);
extern bool IsSpinlock(const Json *lock);
extern char *LockName(const Json *lock);
extern char *PerTransactionText(double count);
extern char *UncountedText(const Json *profile);
extern List *ListByEstimate(const Json *profile, const char *key, int most);
extern void AddLockTable(Document *document, const Json *profile);
extern void AddHolders(Document *document, const Json *profile);

#endif /* SPINSTRESS_SECTIONS_LOCK_TABLE_H */

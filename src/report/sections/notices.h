/*-------------------------------------------------------------------------
 *
 * notices.h
 *	  The notices that spinstress_summary() raises beside its rows.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_NOTICES_H
#define SPINSTRESS_SECTIONS_NOTICES_H

#include "nodes/pg_list.h"

extern void RequireLabel(const List *summaries, const char *label);
extern void RaiseNotices(const List *summaries, const List *kinds, double alpha);
extern void RaiseCostNotices(const List *summaries);

#endif /* SPINSTRESS_SECTIONS_NOTICES_H */

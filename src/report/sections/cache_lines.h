/*-------------------------------------------------------------------------
 *
 * cache_lines.h
 *	  The cache lines in a lock profile, and the functions that write them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_CACHE_LINES_H
#define SPINSTRESS_SECTIONS_CACHE_LINES_H

#include "report/model/record.h"
#include "report/render/document.h"

extern char *WritesText(double writes);
extern void AddCacheLines(Document *document, const Json *profile);

#endif /* SPINSTRESS_SECTIONS_CACHE_LINES_H */

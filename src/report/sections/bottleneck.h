/*-------------------------------------------------------------------------
 *
 * bottleneck.h
 *	  The headline of "spinstress lockstat", and the runs that it was checked against.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_BOTTLENECK_H
#define SPINSTRESS_SECTIONS_BOTTLENECK_H

#include "report/model/record.h"
#include "report/render/document.h"

extern char *BottleneckHeadline(const Json *profile);
extern void AddScaling(Document *document, const Json *profile);

#endif /* SPINSTRESS_SECTIONS_BOTTLENECK_H */

/*-------------------------------------------------------------------------
 *
 * report.h
 *	  The full report: the conclusion, and then all that it rests on.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_REPORT_H
#define SPINSTRESS_SECTIONS_REPORT_H

#include "report/model/findings.h"
#include "report/render/document.h"

extern Report WriteReport(const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_REPORT_H */

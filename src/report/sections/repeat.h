/*-------------------------------------------------------------------------
 *
 * repeat.h
 *	  The SQL that repeats some trials.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_REPEAT_H
#define SPINSTRESS_SECTIONS_REPEAT_H

#include "report/model/findings.h"

extern char *RepeatText(const Findings *findings, const char *function);

#endif /* SPINSTRESS_SECTIONS_REPEAT_H */

/*-------------------------------------------------------------------------
 *
 * headline.h
 *	  The one sentence that a brief opens with.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_HEADLINE_H
#define SPINSTRESS_SECTIONS_HEADLINE_H

#include "report/model/findings.h"

extern char *Headline(const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_HEADLINE_H */

/*-------------------------------------------------------------------------
 *
 * next.h
 *	  Says what to do next: confirm a gain, make it a patch, or measure for longer.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_NEXT_H
#define SPINSTRESS_SECTIONS_NEXT_H

#include "report/model/findings.h"

/* What to do next.  If there is a command, the text gives its purpose.  Both may be NULL. */
typedef struct Advice
{
	const char *text;
	const char *command;
} Advice;

extern char *HowToDecide(const Findings *findings);
extern Advice NextAdvice(const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_NEXT_H */

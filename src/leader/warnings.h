/*-------------------------------------------------------------------------
 *
 * warnings.h
 *	  The reasons why a run's figures may mislead.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_WARNINGS_H
#define SPINSTRESS_WARNINGS_H

#include "leader/result.h"

/* What a kind of warning means for a verdict. */
typedef enum WarningEffect
{
	EFFECT_HARMLESS,
	EFFECT_WEAKENS,
	EFFECT_OVERSUBSCRIBED, /* it is a fact about the worker count, not about the run */
	EFFECT_DISTURBED,	   /* something else took CPU time from the run */
	EFFECT_BAD_BUILD,	   /* it holds for every run on that server */
	EFFECT_NOT_MEASURABLE, /* the load could not be measured, so nothing under it has a verdict */
	EFFECT_VOIDS		   /* the lock does not work */
} WarningEffect;

extern List *ListWarnings(const StressResult *result);
extern List *ListBuildWarnings(void);
extern WarningEffect EffectOfWarning(const char *kind);

#endif /* SPINSTRESS_WARNINGS_H */

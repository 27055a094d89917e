/*-------------------------------------------------------------------------
 *
 * option_text.h
 *	  Finds options in the canonical text of a strategy or a workload.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_OPTION_TEXT_H
#define SPINSTRESS_MODEL_OPTION_TEXT_H

#include "stats/trials.h"

extern char *OptionInText(const char *text, const char *name);
extern char *OptionOfRun(const Trial *run, const char *name);
extern char *WithoutOption(const char *text, const char *name);

#endif /* SPINSTRESS_MODEL_OPTION_TEXT_H */

/*-------------------------------------------------------------------------
 *
 * verdicts.h
 *	  Qualifies each verdict by the warnings of its runs, and by the CPUs of its machine.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_VERDICTS_H
#define SPINSTRESS_MODEL_VERDICTS_H

#include "report/model/findings.h"

extern WarningSet WarningsWith(const Findings *findings, WarningEffect effect);
extern Unjudged WhyUnjudged(const Summary *summary);
extern const Summary *WinnerOf(const Summary *summary);
extern bool WonAlone(const Summary *summary);
extern void WeighVerdicts(Findings *findings);

#endif /* SPINSTRESS_MODEL_VERDICTS_H */

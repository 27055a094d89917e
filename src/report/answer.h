/*-------------------------------------------------------------------------
 *
 * answer.h
 *	  The sentences of the conclusion.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_ANSWER_H
#define SPINSTRESS_ANSWER_H

#include "report/findings.h"

/* "most" limits how many contenders get a sentence.  A text is NULL if there is nothing to say. */
extern List *ListRivals(const Findings *findings);
extern List *ListCautions(const Findings *findings);
extern char *AnswerText(const Findings *findings, int most);
extern char *AgreementText(const Findings *findings, int most);
extern char *RivalText(const Findings *findings, const Contender *rival);
extern char *OpenText(const Findings *findings, bool with_example);
extern List *ListRealLoadFindings(const Findings *findings, bool all);

#endif /* SPINSTRESS_ANSWER_H */

/*-------------------------------------------------------------------------
 *
 * cautions.h
 *	  The cautions, which change a conclusion, and the notes, which only add to it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_CAUTIONS_H
#define SPINSTRESS_SECTIONS_CAUTIONS_H

#include "report/model/findings.h"

extern char *NoVerdictText(const Findings *findings);
extern char *AgreementText(const Findings *findings, bool even_if_they_agree);
extern List *ListCautions(const Findings *findings);
extern List *ListNotes(const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_CAUTIONS_H */

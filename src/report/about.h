/*-------------------------------------------------------------------------
 *
 * about.h
 *	  What a report is told besides the trials.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_ABOUT_H
#define SPINSTRESS_ABOUT_H

#include "report/findings.h"
#include "report/query.h"

extern void ReadSides(StudyCell *cell, const Answer *row, const JsonbValue *about);
extern void ReadAbout(Findings *findings, const char *schema, Jsonb *json);

#endif /* SPINSTRESS_ABOUT_H */

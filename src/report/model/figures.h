/*-------------------------------------------------------------------------
 *
 * figures.h
 *	  Adds the figures that trials have no columns for: those of readers, writers and
 *	  transactions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_MODEL_FIGURES_H
#define SPINSTRESS_MODEL_FIGURES_H

#include "report/model/findings.h"

extern void ReadFigures(Findings *findings, const List *trials);

#endif /* SPINSTRESS_MODEL_FIGURES_H */

/*-------------------------------------------------------------------------
 *
 * machines.h
 *	  What a report says of its machines, and of the settings of their servers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SECTIONS_MACHINES_H
#define SPINSTRESS_SECTIONS_MACHINES_H

#include "report/model/findings.h"
#include "report/model/record.h"
#include "report/render/document.h"

extern char *SettingsText(const Json *source, bool all);
extern List *ListMachines(const Findings *findings);
extern void AddMachines(Document *document, const Findings *findings);

#endif /* SPINSTRESS_SECTIONS_MACHINES_H */

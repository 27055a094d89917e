/*-------------------------------------------------------------------------
 *
 * spelling.h
 *	  The canonical spelling of options.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SPELLING_H
#define SPINSTRESS_SPELLING_H

#include "lib/stringinfo.h"

#include "shared/request.h"

extern void AppendListItem(StringInfo buf, const char *item);
extern char *CpuListText(const CpuList *list);
extern char *OptionValueText(const Option *option, const void *settings);
extern char *OptionRangeText(const Option *option);
extern void AppendChangedOptions(StringInfo buf, const Option *options, const void *settings,
								 const void *base);

#endif /* SPINSTRESS_SPELLING_H */

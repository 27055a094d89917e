/*-------------------------------------------------------------------------
 *
 * groups.h
 *	  Sorting a list into groups of items that are alike.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_GROUPS_H
#define SPINSTRESS_GROUPS_H

#include "port/compat.h"

/* Compares two items as strcmp() would.  "by" has flags for the keys that count. */
typedef int (*ItemOrder)(const void *a, const void *b, int by);

/* In such a function, return the outcome of a comparison if its key counts and differs. */
#define ORDER_BY(flags, comparison) \
	do \
	{ \
		int order = (by & (flags)) ? (comparison) : 0; \
		if (order != 0) \
			return order; \
	} while (0)

extern List *GroupItems(const List *items, ItemOrder compare, int by);
extern List *JoinGroups(const List *groups, int first, int most);

#endif /* SPINSTRESS_GROUPS_H */

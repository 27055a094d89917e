/*-------------------------------------------------------------------------
 *
 * grid.h
 *	  Expands a grid of strategies, such as "ttas count=1|4 spins=10|100".
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_GRID_H
#define SPINSTRESS_GRID_H

#include "nodes/pg_list.h"

#define MAX_GRID 1000

extern List *ExpandGrid(const char *text);

#endif /* SPINSTRESS_GRID_H */

/*-------------------------------------------------------------------------
 *
 * entry_points.h
 *	  Prepares a server for counting the writes to its shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_LINES_ENTRY_POINTS_H
#define SPINSTRESS_LINES_ENTRY_POINTS_H

extern void PrepareWriteCounting(int (*client_of_process)(void));

#endif /* SPINSTRESS_LINES_ENTRY_POINTS_H */

/*-------------------------------------------------------------------------
 *
 * entry_points.h
 *	  What the library's start-up calls in this folder.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_SWAP_ENTRY_POINTS_H
#define SPINSTRESS_SWAP_ENTRY_POINTS_H

/* The reason that the library's SQL functions give if their part of it has not been started. */
#define NOT_PRELOADED "spinstress_swap was not preloaded into a throwaway cluster for that"

/* entry_points.c */
extern void StartSwap(void);

/* prewarm.c */
extern void AllowPrewarming(void);

#endif /* SPINSTRESS_SWAP_ENTRY_POINTS_H */

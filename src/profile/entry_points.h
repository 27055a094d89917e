/*-------------------------------------------------------------------------
 *
 * entry_points.h
 *	  What the library's start-up calls in this folder.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SPINSTRESS_PROFILE_ENTRY_POINTS_H
#define SPINSTRESS_PROFILE_ENTRY_POINTS_H

extern void StartProfile(void);

#endif /* SPINSTRESS_PROFILE_ENTRY_POINTS_H */
